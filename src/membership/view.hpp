// Who holds each rank, and how a holder can be lost.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "wire/fields.hpp"

namespace standfast::membership {

struct Holder {
  std::string host;
  int pid = 0;
  SF_FIELDS(host, pid)
};

/// "rank 2 (host gpu-17, pid 4411)".
inline std::string name(Rank rank, const Holder& holder) {
  return "rank " + std::to_string(number(rank)) + " (host " + holder.host + ", pid " +
         std::to_string(holder.pid) + ")";
}

struct View {
  ViewId id{1};
  std::vector<Holder> holders;  ///< By rank.
  SF_FIELDS(id, holders)

  [[nodiscard]] std::string name(Rank rank) const {
    return membership::name(rank, holders[index_of(rank)]);
  }
};

enum class Loss : std::uint8_t {
  left,     ///< Cleanly, or with status 0.
  crashed,  ///< By its own doing: an exception, an exit status or a signal such as SIGSEGV.
  killed,   ///< From outside, or for being frozen or late.
};

struct Fault {
  Loss loss = Loss::killed;
  std::string cause;  ///< Completes the holder's name: "was killed by SIGKILL".
  /// As a restart. The loss of a host is one, whatever its ranks, and its leaving is none.
  bool counts = true;
  SF_FIELDS(loss, cause, counts)
};

}  // namespace standfast::membership
