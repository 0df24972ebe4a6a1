#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "cli/drill/trace.hpp"

namespace standfast::cli::drill {

/// Draws faults that a job can survive. The same seed and course give the same ones everywhere.
class Dealer {
 public:
  /// `course` is the last tries of any rank in a clean run.
  Dealer(std::uint64_t seed, const Records& course, const agent::Options& options);

  /// As --inject takes them, in the order in which they strike. They are fewer than `count` if the
  /// loop is short, or --max-restarts is low.
  std::vector<std::string> deal(std::size_t count);

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  template <typename Card>
  std::vector<Card> shuffled(std::vector<Card> cards);
  std::string describe(Rank rank, const std::string& place);

  std::mt19937_64 random_;
  const agent::Options& options_;
  std::vector<std::uint64_t> steps_;
  std::vector<std::uint64_t> interludes_;  ///< The steps that one follows.
};

}  // namespace standfast::cli::drill
