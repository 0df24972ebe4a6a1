#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "agent/crew.hpp"

namespace standfast::agent {

/// The processes that wait to replace a lost rank.
class Spares {
 public:
  Spares(Crew& crew, std::size_t wanted) : crew_(crew), wanted_(wanted) {}

  /// Keeps `fewer` than are wanted, but at least one.
  void replenish(std::size_t fewer) {
    while (usable() && (waiting_.empty() || waiting_.size() + fewer < wanted_))
      waiting_.push_back(&crew_.make_spare());
  }

  /// The warmest process that can be had.
  Worker& take(Posting posting) {
    if (posting.space != 0 || (waiting_.empty() && !usable())) return crew_.start(posting);
    if (waiting_.empty()) waiting_.push_back(&crew_.make_spare());
    const auto ready = std::ranges::find_if(waiting_, &Worker::joined);
    Worker& worker = **(ready != waiting_.end() ? ready : waiting_.begin());
    std::erase(waiting_, &worker);
    worker.posting = posting;
    return worker;
  }

  [[nodiscard]] std::size_t ready() const {
    return std::ranges::count_if(waiting_, &Worker::joined);
  }

  void lose(Worker& spare) {
    std::erase(waiting_, &spare);
    failures_ = spare.joined() ? 0 : failures_ + 1;
  }

 private:
  // After so many spares in a row have ended before they joined, replacements start from nothing.
  static constexpr int kFailures = 2;

  [[nodiscard]] bool usable() const {
    return wanted_ > 0 && failures_ < kFailures && crew_.can_make_spares();
  }

  Crew& crew_;
  std::size_t wanted_;
  std::vector<Worker*> waiting_;
  int failures_ = 0;
};

}  // namespace standfast::agent
