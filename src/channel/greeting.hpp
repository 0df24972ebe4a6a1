// The first thing that each end says on a link.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "channel/peer.hpp"
#include "channel/record.hpp"
#include "standfast/error.hpp"
#include "standfast/types.hpp"
#include "transport/medium.hpp"
#include "wire/fields.hpp"

namespace standfast::channel {

/// Precedes a greeting, and is the same in every version.
struct Envelope {
  static constexpr std::array<char, 4> kMagic{'S', 'f', 'H', 'i'};
  static constexpr std::uint32_t kLargest = 16 * 1024;  // A larger greeting is junk.

  std::array<char, 4> magic = kMagic;
  std::uint32_t protocol = 0;
  std::uint32_t size = 0;
};

struct Greeting {
  PeerId from{};
  PeerId to{};  ///< 0 from a caller who only asks who is there.
  std::string job;
  std::string name;
  Position received = kFirstPosition;  ///< These are the answering end's Standing.
  std::uint64_t round = 0;
  bool dropped = false;
  std::string token;  ///< Of all the above, and of which end speaks.
  SF_FIELDS(from, to, job, name, received, round, dropped, token)
};

/// With its envelope and its token for `link`.
Bytes seal(Greeting greeting, const transport::Link& link, bool dialled);

/// Checks what the other end sealed against our protocol, credentials and `job`. The error is of
/// the kind `excluded` if that end is Standfast. The greeting's name is fit to be printed.
Result<Greeting> unseal(const Envelope& envelope, std::span<const std::byte> bytes,
                        const transport::Link& link, bool dialled, const std::string& job);

}  // namespace standfast::channel
