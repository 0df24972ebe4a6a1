#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recovery/controller.hpp"
#include "recovery/placement.hpp"

namespace standfast::recovery {

/// The host that `asked` names, or else the one that it comes `from`.
Result<HostId> host_of(HostId from, const entry::Asked& asked, const Placement& placement);

/// For anything but a drain. It refuses all that the controller would deny at once, since a denial
/// would end the open wishes of the same kind too.
Result<Wished> wish_of(HostId from, const entry::Asked& asked, const Controller& controller,
                       const Placement& placement);

/// What has been Asked, until it is Answered.
class Petitions {
 public:
  struct Petition {
    HostId from{};
    std::uint64_t id = 0;
    std::optional<Wish> wish{};  ///< None for a drain.
    HostId drained{};
    std::string subject{};  ///< The ranks or the host, by name.
    SF_FIELDS(from, id, wish, drained, subject)
  };

  void add(Petition petition) { open_.push_back(std::move(petition)); }
  void hear(const Granted& granted, const std::string& folder, Orders& out);
  void hear(const Denied& denied, Orders& out);
  /// The drain of this host is over, or with none, all are. An empty `failure` is a success.
  void end_drain(std::optional<HostId> host, const std::string& failure, Orders& out);

  SF_FIELDS(open_)

 private:
  using Words = std::function<std::optional<std::string>(const Petition&)>;
  /// Answers those for which there are words.
  void answer(bool ok, const Words& words, Orders& out);

  std::vector<Petition> open_;
};

}  // namespace standfast::recovery
