#pragma once

#include <cstddef>
#include <memory>
#include <random>
#include <vector>

#include "sim/process.hpp"

namespace standfast::sim {

/// One collective for all ranks, with random inputs and the output that a plain reference gives.
struct Task {
  Task(Collective kind, DataType element, Op op, std::size_t elements, std::size_t ranks,
       std::mt19937_64& random);

  Call call;  ///< Without buffers.
  std::size_t count;
  DataType type;
  bool in_place;
  std::vector<Bytes> inputs;
  Bytes expected;
};

/// One rank's part in a task, from the moment that it is started.
class Attempt {
 public:
  Attempt(Process& process, const Task& task);

  /// Waits, and checks the buffers.
  Status finish();

 private:
  Process& process_;
  const Task& task_;
  Bytes input_;
  Bytes output_;  ///< With a byte before and after, which also misaligns it.
  std::unique_ptr<engine::Operation> operation_;
};

}  // namespace standfast::sim
