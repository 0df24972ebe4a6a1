#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "agent/pacer.hpp"
#include "base/ids.hpp"
#include "os/fd.hpp"
#include "standfast/types.hpp"

namespace standfast::agent {

/// The vaults of this host's ranks, and its copies of those whose buddy it is. Only a few pieces
/// are in memory at a time. The agent's thread owns it.
class Vaults {
 public:
  using Done = std::function<void()>;

  struct Listener {
    std::function<void(HostId, Pacer::Maker)> send;
    std::function<void(Rank)> arrived;  ///< A hand-over is complete.
    std::function<void(const Error&)> failed;
  };

  explicit Vaults(Listener listener) : listener_(std::move(listener)) {}

  /// Made when it is first needed. After a failure it is not valid.
  const os::Fd& file(Rank rank);
  /// Puts an empty vault in its place.
  void clear(Rank rank) { vaults_[rank].file = os::Fd(); }
  /// What earlier holders' hosts still send is dropped from now on.
  void begin_tenure(Rank rank, Tenure tenure);

  /// Copies the whole vault to `buddy`, which may be none, and later deposits too.
  void guard(Rank rank, HostId buddy, Done copied);
  /// Calls back once the buddy holds the bytes, or is lost. Deposits arrive in order.
  void deposit(Rank rank, std::uint64_t offset, std::uint64_t size, Done held);
  /// Sends the whole vault to the host of the rank's present holder.
  void hand_over(Rank rank, HostId host);
  [[nodiscard]] bool has_arrived(Rank rank, Tenure tenure) {
    return vaults_[rank].arrived == tenure;
  }

  void receive(HostId from, std::span<const std::byte> frame);
  void lose(HostId host);

 private:
  /// Stands before each piece, and is all of its acknowledgement.
  struct Head {
    // NOLINTNEXTLINE(performance-enum-size): a head has no padding.
    enum class Kind : std::uint64_t { piece, hole, end_of_hand_over, acknowledgement };

    Kind kind = Kind::piece;
    Rank rank{};
    Tenure tenure{};
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  /// A stretch of a vault, which is cut into pieces as they are sent.
  struct Errand {
    Head rest;
    bool with_holes = false;  ///< The other host gives back the memory where the vault has none.
    Done done{};
  };

  struct Route {
    std::deque<Errand> errands;
    std::deque<Done> unacknowledged;  ///< By piece.
  };

  struct Vault {
    os::Fd file;
    Tenure tenure{};
    Tenure arrived{};
    HostId buddy{};
  };

  void queue_all(HostId host, Rank rank, Done done);
  Head cut(Errand& errand);
  void pump(HostId host);

  Listener listener_;
  std::map<Rank, Vault> vaults_;
  std::map<HostId, Route> routes_;
};

}  // namespace standfast::agent
