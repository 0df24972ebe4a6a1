#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "schedule/tree.hpp"
#include "transport/baton.hpp"

namespace standfast::engine {

/// Sums up something from every rank, and gives all of them the result, with messages only between
/// neighbours in a tree. A pass goes up to the top team, across it, and down again. All ranks make
/// the same passes, and none ends one before all have begun it.
class Relay {
 public:
  /// This rank's sight of a rank's batons.
  using Sight = std::function<transport::Batons&(Rank)>;

  /// For more than `radix` ranks.
  Relay(schedule::Place place, std::size_t radix, Sight sight, transport::Mirror& mirror);

  /// Data is reduced if the signature says so, and otherwise joined in the order of the ranks.
  void begin(transport::Summary own, std::span<const std::byte> data);
  /// False if nothing could be done.
  bool advance();
  /// The neighbour that holds the pass up, until it has ended.
  [[nodiscard]] std::optional<Rank> awaited() const { return awaited_; }

  /// Of the pass that has ended.
  [[nodiscard]] const transport::Summary& summary() const { return own_.down.summary; }
  /// Of the last pass that had any.
  [[nodiscard]] const std::byte* data() const { return own_.down.data.data(); }

 private:
  using Team = schedule::Tree::Team;

  [[nodiscard]] transport::Baton& up(Rank rank) const { return sight_(rank).up[pass_ % 2]; }
  bool climb();
  bool has_come(const Team& team);
  void merge(const Team& team, transport::Baton& into);
  void hand(transport::Baton& baton, std::span<const Rank> readers);

  schedule::Place place_;
  schedule::Tree tree_;
  Sight sight_;
  transport::Mirror& mirror_;
  transport::Batons& own_;
  std::vector<const std::byte*> inputs_;

  std::uint64_t pass_ = 0;
  std::size_t level_ =
      0;  ///< The teams that have been merged, and one more once that is handed up.
  std::optional<Rank> awaited_;
};

}  // namespace standfast::engine
