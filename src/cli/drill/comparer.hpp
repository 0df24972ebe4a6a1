#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "cli/drill/trace.hpp"

namespace standfast::cli::drill {

/// The first place at which a run departs from the reference.
struct Difference {
  Moment moment;
  std::string text;  ///< "before step 6, on rank 1: weights".
};

/// Compares runs with the first clean one.
class Comparer {
 public:
  /// `reference` has only last tries. `ignored` are as --ignore takes them.
  Comparer(const Catalogue& catalogue, Trace reference, std::vector<std::string> ignored);

  [[nodiscard]] const Trace& reference() const { return reference_; }

  /// Takes a second clean run. A piece that may be unseeded, and begins otherwise there, is
  /// compared no more.
  void find_unseeded(const Trace& second);
  /// The names of those that change in the loop.
  [[nodiscard]] std::vector<std::string> unseeded_in_use() const;

  /// How many of the reference's pieces are compared.
  [[nodiscard]] std::size_t compared() const;
  /// The ignored names that fit no piece.
  [[nodiscard]] std::vector<std::string> strays() const;

  /// Every record has to agree. A run that `ended` well must also have passed the same moments.
  [[nodiscard]] std::optional<Difference> compare(const Trace& run, bool ended) const;

 private:
  [[nodiscard]] bool counts(std::size_t piece) const;
  [[nodiscard]] std::optional<Difference> compare_state(const Trace& run) const;
  [[nodiscard]] std::optional<Difference> compare_course(const Trace& run) const;

  const Catalogue& catalogue_;
  Trace reference_;
  std::vector<std::string> ignored_;
  std::set<std::size_t> seeded_;  ///< Of the pieces that need not be.
};

}  // namespace standfast::cli::drill
