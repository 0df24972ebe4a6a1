#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/operation.hpp"
#include "transport/board.hpp"

namespace standfast::engine {

/// The round with which every collective begins: each rank posts a notice with its signature, and
/// reads all others. Its pattern does not depend on the arguments, so ranks that disagree still
/// meet. Small data rides along, and then this round is the whole collective.
class Exchange {
 public:
  Exchange(const transport::Board& board, Place place)
      : board_(board), place_(place), inputs_(place.size) {}

  /// Whether an operation's data fits in the notices, and all of it in a control message.
  [[nodiscard]] bool carries(const Operation& operation) const {
    constexpr std::size_t kAllData = 64 * limits::kKiB;
    return operation.bytes <= transport::Notice::kDataBytes &&
           operation.bytes * place_.size <= kAllData;
  }

  void post(const Operation& operation);

  /// The first rank whose notice is still missing.
  std::optional<Rank> awaited(const Operation& operation);
  [[nodiscard]] std::vector<Rank> absent(Sequence sequence) const;

  // Once nobody is awaited:

  [[nodiscard]] bool agreed() const { return agreed_; }
  [[nodiscard]] Error disagreement(Sequence sequence) const;
  /// Writes the output of an operation whose data it carries.
  void deliver(const Operation& operation);
  /// The same output once more, from the notices alone, for the last completed operation.
  Bytes recall(Sequence sequence);

 private:
  [[nodiscard]] transport::Notice& notice(std::size_t rank, Sequence sequence) const {
    return board_.panel(rank_at(rank)).notices[number(sequence) % transport::Panel::kNotices];
  }
  void assemble(const wire::Signature& signature, Sequence sequence, const std::byte* own,
                std::byte* output);

  const transport::Board& board_;
  Place place_;
  std::size_t heard_ = 0;  ///< The ranks below this one have been read.
  bool agreed_ = true;
  std::vector<const std::byte*> inputs_;
};

}  // namespace standfast::engine
