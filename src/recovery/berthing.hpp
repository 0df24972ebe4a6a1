#pragma once

#include <cstdint>
#include <optional>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "wire/fields.hpp"

namespace standfast::recovery {

/// Where one rank's holder is, and which hosts have its vault.
struct Berthing {
  HostId host{};  ///< None while the rank waits for one, or is absent.
  std::uint32_t berth = 0;
  std::uint32_t space = 0;
  Tenure tenure{};
  HostId buddy{};
  bool guarded = true;    ///< The buddy, if there is one, has the whole vault.
  bool homeless = false;  ///< Its vault is not known to be on its host, so it needs another's.
  HostId former{};        ///< While it is homeless: a host that it has left, with the vault.
  HostId source{};        ///< While it is homeless and has a host: who sends the vault, if any can.
  bool removed = false;
  bool absent = false;  ///< The job has shrunk without it.
  bool moving = false;  ///< Its next holder is to be on another host, if one has room.
  std::optional<Instant> joined{};
  Instant vacated{};
  SF_FIELDS(host, berth, space, tenure, buddy, guarded, homeless, former, source, removed, absent,
            moving, joined, vacated)

  [[nodiscard]] bool vacant() const { return host == HostId{} && !removed; }
  /// The buddy, if it has the whole vault.
  [[nodiscard]] HostId copy() const { return guarded ? buddy : HostId{}; }
  /// A host that has the whole vault, or none. The buddy comes before a former host, which is
  /// likely to be on its way out.
  [[nodiscard]] HostId keeper() const {
    if (!homeless) return host;
    return copy() != HostId{} ? copy() : former;
  }
  /// The host that keeps a buddy's copy current, or none.
  [[nodiscard]] HostId guardian() const {
    if (absent) return former;
    return homeless ? HostId{} : host;
  }

  /// The vault stays behind.
  void leave_host() {
    if (!homeless) former = host;
    homeless = true;
    host = source = {};
  }

  void lose(HostId lost) {
    homeless = homeless || host == lost;
    if (buddy == lost) buddy = {};
    if (former == lost) former = {};
    promote_buddy();
  }

  /// If only its buddy has an absent rank's vault, that host is to guard it with another.
  void promote_buddy() {
    if (!absent || former != HostId{} || copy() == HostId{}) return;
    former = buddy;
    buddy = {};
  }
};

}  // namespace standfast::recovery
