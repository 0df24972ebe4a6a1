// A protected loop whose bits show any step that ran twice, and any state that was lost.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/job.hpp"

namespace standfast::sim {

struct Model {
  std::vector<float> weights = std::vector<float>(1100);
  float scale = 1;
  std::uint64_t noise = 0;  ///< Per rank.

  bool operator==(const Model&) const = default;
};

/// Called before a step's commit and after it. An error makes the rank fail.
using Hook = std::function<Status(Process&, state::Stepper&, bool committed)>;

/// The program of every rank, and what came of it.
class Trainer {
 public:
  explicit Trainer(std::uint64_t steps, Hook hook = {}) : steps_(steps), hook_(std::move(hook)) {}

  Program program() {
    return [this](Process& process) { play(process); };
  }

  std::map<int, Model> results;
  std::map<int, std::string> errors;
  std::uint64_t commits = 0;
  int warnings = 0;

 private:
  void play(Process& process);
  Status train(Process& process, state::Stepper& loop, Model& model);

  std::uint64_t steps_;
  Hook hook_;
};

/// The loop, run on one host.
class Training : public Trainer {
 public:
  explicit Training(const Setup& setup, std::uint64_t steps = 3, Hook hook = {})
      : Trainer(steps, std::move(hook)), job(setup, program()) {}

  void run_until_protected() {
    job.run_until([this] { return job.protecting(); });
  }

  Job job;
};

std::map<int, Model> fault_free(std::size_t ranks, std::uint64_t steps);

}  // namespace standfast::sim
