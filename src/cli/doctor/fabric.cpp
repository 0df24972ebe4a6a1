#include "base/spelling.hpp"
#include "cli/doctor/checks.hpp"
#include "os/system.hpp"

namespace standfast::cli::doctor {
namespace {

/// It is missed only if it is asked for.
Finding lacking(const std::string& detail, const std::string& advice) {
  const bool wanted = plain(os::variable("STANDFAST_TRANSPORT").value_or("")) == "fabric";
  return {"libfabric", wanted ? State::warning : State::absent, detail,
          "For --transport fabric, " + advice};
}

}  // namespace
}  // namespace standfast::cli::doctor

#if __has_include(<rdma/fabric.h>)

#include <fmt/format.h>

#include <set>

#include "transport/fabric/provider.hpp"

namespace standfast::cli::doctor {
namespace {

namespace fabric = transport::fabric;

/// Those with reliable datagram endpoints.
std::set<std::string> list_providers(const fabric::Library& library, std::uint32_t version) {
  std::set<std::string> names;
  fi_info* offers = nullptr;
  if (library.get_info(version, nullptr, nullptr, 0, nullptr, &offers) != 0) return names;
  for (const fi_info* offer = offers; offer != nullptr; offer = offer->next) {
    if (offer->ep_attr->type == FI_EP_RDM) names.insert(offer->fabric_attr->prov_name);
  }
  library.free_info(offers);
  return names;
}

}  // namespace

Finding check_fabric(std::span<const std::string> addresses) {
  const Result<fabric::Library>& library = fabric::library();
  if (!library.ok()) {
    return lacking(library.error().message(),
                   "install libfabric1, or name the file in STANDFAST_FABRIC_LIBRARY.");
  }
  const fabric::SignalKeeper keeper;
  const auto chosen = fabric::Provider::choose(library.value(), addresses);
  if (!chosen.ok())
    return lacking(chosen.error().message(), "check FI_PROVIDER and the device's driver.");
  const auto names =
      list_providers(library.value(), chosen.value().info()->fabric_attr->api_version);
  return {"libfabric", State::ok,
          fmt::format("would use {}; it has {}", chosen.value().name(), fmt::join(names, ", "))};
}

}  // namespace standfast::cli::doctor

#else

namespace standfast::cli::doctor {

Finding check_fabric(std::span<const std::string> /*addresses*/) {
  return lacking("Standfast was built without its headers",
                 "install libfabric-dev, and build Standfast again.");
}

}  // namespace standfast::cli::doctor

#endif
