#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "recovery/entries.hpp"

namespace standfast::sim {

/// Stands in for the ranks of one host, and for its agent's watch on them. No program runs: each
/// order is answered with the entries that a real rank and agent::Deck would come to submit.
class Company {
 public:
  static constexpr Step kStep{1000};  ///< That a fault interrupts.

  /// The one rank that the order is about. With none, it may concern every host.
  static std::optional<Rank> subject_of(const recovery::Order& order);

  /// Its ranks never move to another host.
  explicit Company(const std::vector<Rank>& ranks);

  void act(const recovery::Order& order);
  /// Its ranks enter a protected loop, whose state is the same on all ranks.
  void open_loop();
  void kill(Rank rank);

  /// What is to be submitted.
  std::vector<recovery::Entry> take() { return std::exchange(entries_, {}); }
  [[nodiscard]] bool idle() const { return entries_.empty(); }
  [[nodiscard]] bool greeted() const { return greetings_ >= tenures_.size(); }
  [[nodiscard]] bool recovered() const { return recovered_; }

 private:
  [[nodiscard]] recovery::entry::Who who(Rank rank) const { return {rank, tenures_.at(rank)}; }
  void say(Rank rank, wire::FromRank message);

  void apply(const recovery::Place& order);
  void apply(const recovery::Guard& order);
  void apply(const recovery::Greet& order);
  void apply(const recovery::Send& order);
  void apply(const recovery::Remove& order);
  void apply(const recovery::Install& order);
  void apply(const recovery::Recovered& /*order*/) { recovered_ = true; }
  void apply(const auto& /*other*/) {}

  std::map<Rank, Tenure> tenures_;
  std::vector<recovery::Entry> entries_;
  std::size_t greetings_ = 0;
  bool recovered_ = false;
};

}  // namespace standfast::sim
