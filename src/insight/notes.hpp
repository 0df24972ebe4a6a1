// What agents say to each other to make a picture. It all goes through the controller, so that a
// look opens no link, and none of it goes into the ledger.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "insight/picture.hpp"

namespace standfast::insight {

/// To the controller. Shown answers it.
struct Want {
  std::uint64_t id = 0;
  Detail detail = Detail::gauges;
  SF_FIELDS(id, detail)
};

/// From the controller to every host. Seen answers it.
struct Poll {
  std::uint64_t round = 0;
  Detail detail = Detail::gauges;
  std::vector<Straggler> stragglers;
  SF_FIELDS(round, detail, stragglers)
};

struct Seen {
  std::uint64_t round = 0;
  HostSight sight;
  SF_FIELDS(round, sight)
};

struct Shown {
  std::uint64_t id = 0;
  Picture picture;
  SF_FIELDS(id, picture)
};

/// From the controller to every host: how things stood when a deadline passed, or nothing if that
/// matters no more.
struct Told {
  std::uint64_t round = 0;
  std::string account;
  SF_FIELDS(round, account)
};

using Note = std::variant<Want, Poll, Seen, Shown, Told>;

}  // namespace standfast::insight
