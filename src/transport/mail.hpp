// The memory through which the ranks of a group send messages: a lane for each ordered pair.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "standfast/error.hpp"
#include "transport/lane.hpp"

namespace standfast::transport {

/// Where a rank learns which shared lanes lead to it, and sleeps until any lane has news.
struct alignas(4 * limits::kKiB) Desk {
  os::Doorbell doorbell;
  alignas(kApart) std::atomic<std::uint32_t> lanes;  ///< How many of `open` are set.
  std::array<std::atomic<bool>, limits::kRanks> open;
};

/// A rank's copies of the lanes from and to a peer with which it shares no memory.
struct Lanes {
  Lane in;
  Lane out;
};

/// One rank's sight of all desks and lanes. A shared lane takes memory only once its sender has
/// opened it.
class Mail {
 public:
  /// Makes sure that touching a range cannot fail.
  using Reserve = std::function<Status(std::size_t offset, std::size_t bytes)>;
  /// By rank in the group. Null for the ranks that share the memory, which has them in this order.
  using Copies = std::vector<std::shared_ptr<Lanes>>;

  /// For so many ranks that share it.
  static constexpr std::size_t desk_bytes(std::size_t ranks) { return ranks * sizeof(Desk); }
  static constexpr std::size_t bytes_for(std::size_t ranks) {
    return desk_bytes(ranks) + (ranks * ranks * sizeof(Lane));
  }

  Mail(std::shared_ptr<std::byte> memory, Reserve reserve, Copies copies,
       std::shared_ptr<Mirror> mirror = nullptr);

  /// Of a rank that shares the memory. The pointer keeps it mapped.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell(Rank rank) const {
    return {memory_, &desk(rank).doorbell};
  }
  /// Null if all ranks share the memory.
  [[nodiscard]] Mirror* mirror() const { return mirror_.get(); }

  /// By the sender, once.
  Result<Outlet> open(Rank from, Rank to) const;
  /// By the receiver. None until it is open, which a copy always is.
  [[nodiscard]] std::optional<Inlet> find(Rank from, Rank to) const;
  [[nodiscard]] std::size_t open_lanes(Rank to) const {
    return desk(to).lanes + (copies_.size() - sharing_);
  }

 private:
  [[nodiscard]] std::size_t seat(Rank rank) const { return seats_[index_of(rank)]; }
  [[nodiscard]] Desk& desk(Rank rank) const {
    return reinterpret_cast<Desk*>(memory_.get())[seat(rank)];
  }
  [[nodiscard]] std::size_t offset_of(Rank from, Rank to) const {
    return desk_bytes(sharing_) + (((seat(from) * sharing_) + seat(to)) * sizeof(Lane));
  }
  [[nodiscard]] Lane& lane(Rank from, Rank to) const {
    return *reinterpret_cast<Lane*>(memory_.get() + offset_of(from, to));
  }

  std::shared_ptr<std::byte> memory_;
  Reserve reserve_;
  Copies copies_;
  std::shared_ptr<Mirror> mirror_;
  std::vector<std::size_t> seats_;  ///< Each rank's place in the memory, if it has one.
  std::size_t sharing_ = 0;
};

}  // namespace standfast::transport
