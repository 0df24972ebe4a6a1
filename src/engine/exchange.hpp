#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/operation.hpp"
#include "engine/relay.hpp"
#include "transport/board.hpp"

namespace standfast::engine {

/// After a fault every rank reports a result that was not confirmed. Beyond what a notice carries,
/// results are confirmed if all ranks' reports would come to more than this.
inline constexpr std::size_t kReportedBytes = limits::kMiB;

/// The round with which every collective begins: each rank posts a notice with its signature, and
/// reads all others. Its pattern does not depend on the arguments, so ranks that disagree still
/// meet. Small data whose result is the same on all ranks rides along, and then this round is the
/// whole collective.
///
/// A large group with links does the same through a relay. Only if that finds a disagreement are
/// the notices posted, since the error is to show all of them.
class Exchange {
 public:
  Exchange(const transport::Board& board, const Scope& scope)
      : board_(board), scope_(scope), place_(scope.place), inputs_(place_.size) {}

  /// For a new board, and perhaps other members.
  void reset();

  [[nodiscard]] bool carries(const Operation& operation) const;

  void post(const Operation& operation);
  /// Passes on what has come through the relay. False if there was nothing.
  bool forward(const Operation& operation) { return relaying_ && advance_relay(operation); }

  /// The first rank that it still waits for.
  std::optional<Rank> awaited(const Operation& operation);
  /// Whether it hears only from its neighbours, and so cannot tell who is absent.
  [[nodiscard]] bool relaying() const { return relaying_; }
  [[nodiscard]] std::vector<Rank> absent(Sequence sequence) const;
  /// As Machine's.
  [[nodiscard]] bool awaits_only_other_cores(Sequence sequence, unsigned core) const;

  // Once nobody is awaited:

  [[nodiscard]] bool agreed() const { return agreed_ && balance_ == 0; }
  [[nodiscard]] Error disagreement(Sequence sequence) const;
  /// The bytes of the longest part in any rank's count tables.
  [[nodiscard]] std::size_t longest() const { return longest_; }
  /// Writes the output of an operation whose data it carries.
  void deliver(const Operation& operation);
  /// The output last delivered once more, from the board alone.
  Bytes recall();

  /// Null if the group has none. Between exchanges it is free for a pass without data.
  [[nodiscard]] Relay* relay() { return relay_ ? &*relay_ : nullptr; }

 private:
  [[nodiscard]] transport::Notice& notice(std::size_t rank, Sequence sequence) const {
    return board_.panel(rank_at(rank)).notices[number(sequence) % transport::Panel::kNotices];
  }
  void post_notice(const Operation& operation);
  void begin_relay(const Operation& operation);
  bool advance_relay(const Operation& operation);
  void assemble(const wire::Signature& signature, const std::byte* own, std::byte* output);

  const transport::Board& board_;
  const Scope& scope_;
  Place place_;
  std::optional<Relay> relay_;
  std::size_t relayed_bytes_ = 0;  ///< The largest result that it carries.
  bool relaying_ = false;
  std::size_t heard_ = 0;  ///< The ranks below this one have been read.
  bool agreed_ = true;
  std::uint64_t balance_ = 0;
  std::size_t longest_ = 0;
  Sequence delivered_{};
  std::size_t delivered_bytes_ = 0;  ///< From each rank.
  std::size_t result_bytes_ = 0;
  std::vector<const std::byte*> inputs_;
};

}  // namespace standfast::engine
