// A protected loop with declared replicas and phase callbacks, whose bits show a step that was lost
// or repeated, and a repair from the wrong holder.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/job.hpp"

namespace standfast::sim {

/// One rank's state.
struct Belongings {
  std::vector<std::vector<std::uint64_t>> arrays;  ///< Two for each set.
  std::vector<std::uint64_t> seen;                 ///< How often each position has been taken.
  std::uint64_t noise = 0;                         ///< Per rank.

  bool operator==(const Belongings&) const = default;
};

/// Where in a step: after its allreduce, whatever came of that, or with half of its update done.
enum class Moment : std::uint8_t { before_commit, in_update };

/// A fault that a rank brings about or finds, and what it does about it.
struct Mishap {
  /// `meet` is a barrier after the update, without which the program cannot go on.
  enum class Deed : std::uint8_t { report, flip, hang, meet };

  FaultKind kind = FaultKind::memory;
  std::set<int> ranks{3};
  std::optional<std::uint64_t> step = 2;  ///< Without one, at the first chance.
  Moment moment = Moment::in_update;
  bool hit = true;  ///< A memory fault spoils the state, as a corruption always does.
  int times = 1;    ///< On each rank.
  std::optional<std::uint64_t> back_to{};
  Deed deed = Deed::report;
};

struct Script {
  std::uint64_t steps = 4;
  std::vector<Replicas> sets{{.name = "dense", .count = 2}};
  int empty_sets = 0;  ///< More like the first.
  Protection protection{};
  /// The loop ends at this position, with bits that do not depend on the world's sizes.
  std::optional<std::uint64_t> positions{};
  std::vector<Mishap> mishaps{};
  std::set<std::string> failing{};  ///< The phases whose callbacks do.
};

/// The program of every rank, and what came of it.
class Cast {
 public:
  struct Rollback {
    int rank = 0;
    std::uint64_t step = 0;
    Belongings state;
  };

  explicit Cast(Script with) : script(std::move(with)) {}

  Program program();

  /// The callbacks that begin so. They read "stop on 2", "rebuild on 3" or "send dense 2 to 0".
  [[nodiscard]] std::vector<std::string> calls_of(std::string_view start) const;
  /// By phase, of those that were called.
  [[nodiscard]] std::map<std::string, int> counts() const;
  /// The boundary after the furthest commit.
  [[nodiscard]] std::uint64_t frontier() const;
  /// The commits of steps that had been committed before.
  [[nodiscard]] std::size_t replays() const;
  /// Whether each rollback and each result has the bits that `clean` had there.
  [[nodiscard]] bool has_no_wrong_bits(const Cast& clean) const;

  Script script;
  std::vector<std::string> calls;
  std::vector<Rollback> rollbacks;
  std::set<std::pair<std::uint64_t, GroupId>> commits;  ///< Each step, with its world.
  std::set<std::size_t> sizes;                          ///< That the world had in a step.
  std::map<std::pair<int, std::uint64_t>, Belongings> boundaries;  ///< By rank and step.
  std::map<int, std::pair<wire::Point, Step>> reached;             ///< By each rank, last.
  std::set<int> past_the_loop;
  std::map<int, Belongings> results;
  std::map<int, std::string> errors;

 private:
  class Player;

  std::map<std::pair<std::size_t, int>, int> struck_;  ///< By mishap and rank.
};

/// A folder for checkpoints, which it removes.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  Folder(Folder&&) = delete;
  Folder& operator=(Folder&&) = delete;
  ~Folder();

  [[nodiscard]] wire::Routine routine(std::uint64_t checkpoint_every) const {
    return {path_, checkpoint_every};
  }

 private:
  std::string path_;
};

/// The loop, run on one host.
class Drill : public Cast {
 public:
  Drill(const Setup& setup, Script with) : Cast(std::move(with)), job(setup, program()) {}

  /// Until the loop is open, and so many steps are committed.
  void run_to(std::uint64_t boundary);
  /// Until one more effect of this kind. False if the job ended first.
  template <typename Effect>
  bool await() {
    const std::size_t before = job.effects<Effect>().size();
    return job.run_until([&] { return job.effects<Effect>().size() > before; });
  }

  /// Those of the repairs, in order.
  [[nodiscard]] std::vector<wire::Origin> origins() const;
  [[nodiscard]] std::vector<Strategy> strategies() const;

  // Both run the job to its end:

  /// All members have their results, with the bits of `clean`.
  void expect_same_bits(const Cast& clean);
  /// The job has given up, and so many ranks have an error that says `text`.
  void expect_errors(std::size_t ranks, const std::string& text);

  Job job;
};

/// Calls `test` with a setup for each seed, until one fails.
void for_seeds(std::uint64_t seeds, const std::function<void(Setup)>& test);

/// A run of the script with no fault and no checkpoints.
Cast rehearse(Script script, std::size_t ranks = 4);

}  // namespace standfast::sim
