#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "state/context.hpp"
#include "state/team.hpp"

namespace standfast::state {

/// The bytes that go from one rank to another, a piece in each round. Large stretches move in
/// place, and small ones in bundles. Both ends add stretches of the same sizes, so they cut alike.
template <typename Byte>
class Flow {
 public:
  explicit Flow(std::size_t piece_bytes) : piece_bytes_(piece_bytes) {}

  void add(std::span<Byte> stretch);
  /// That it takes, as long as none has begun.
  [[nodiscard]] std::uint64_t rounds() const;

  /// Empty once all has moved.
  std::span<Byte> begin_round();
  void end_round();
  [[nodiscard]] std::uint64_t checksum() const { return checksum_; }

 private:
  struct Queue {
    std::vector<std::span<Byte>> stretches;
    std::size_t next = 0;
    std::size_t bytes = 0;

    /// At most `most` bytes of the next stretch.
    std::span<Byte> take(std::size_t most);
  };

  std::size_t piece_bytes_;
  Queue small_;
  Queue large_;
  Bytes bundle_;
  std::span<Byte> piece_;
  std::uint64_t checksum_ = 0;
};

/// Moves scattered memory between any members at once, in rounds of a few MiB, which are
/// checksummed while they are in cache. A receiver names its stretches in the sender's order.
class Shipment {
 public:
  Shipment(Context& context, const Team& team);

  void send(Rank to, std::span<const std::byte> stretch) { out_[place_of(to)].add(stretch); }
  void receive(Rank from, std::span<std::byte> stretch) { in_[place_of(from)].add(stretch); }

  /// Collective, once. If `own` is an error, that is the error of all, and nothing moves.
  Status run(const Status& own = {});
  /// Afterwards: whether this rank has what was sent.
  [[nodiscard]] Status check() const;

  /// Collective. Gives each member its number, and returns theirs for this one.
  Result<std::vector<std::uint64_t>> trade(std::span<const std::uint64_t> numbers,
                                           const Status& own = {});

 private:
  [[nodiscard]] std::size_t place_of(Rank rank) const {
    return static_cast<std::size_t>(team_.place_of(rank));
  }
  /// The pieces are by member.
  Status move(std::span<const std::span<const std::byte>> out,
              std::span<const std::span<std::byte>> in);

  Context& context_;
  const Team& team_;
  std::vector<Flow<const std::byte>> out_;  ///< By member.
  std::vector<Flow<std::byte>> in_;
  std::vector<std::uint64_t> sent_checksums_;
};

}  // namespace standfast::state
