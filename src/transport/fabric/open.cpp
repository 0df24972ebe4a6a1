#include "transport/fabric/open.hpp"

#ifdef STANDFAST_FABRIC

#include <utility>

#include "base/try.hpp"
#include "transport/fabric/library.hpp"
#include "transport/fabric/medium.hpp"

namespace standfast::transport::fabric {

void preload() {
  if (!library().ok()) return;
  const SignalKeeper keeper;
  static_cast<void>(Provider::choose(library().value(), std::vector<std::string>{"127.0.0.1"}));
}

Result<std::unique_ptr<transport::Medium>> open(const Settings& settings, os::Fd listener) {
  SF_TRY(library());
  return Medium::open(library().value(), settings, std::move(listener));
}

}  // namespace standfast::transport::fabric

#else

namespace standfast::transport::fabric {

void preload() {}

Result<std::unique_ptr<transport::Medium>> open(const Settings& /*settings*/, os::Fd /*listener*/) {
  return Error(ErrorKind::system,
               "--transport fabric needs a Standfast that was built with libfabric's headers");
}

}  // namespace standfast::transport::fabric

#endif
