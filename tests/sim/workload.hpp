#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sim/process.hpp"

namespace standfast::sim {

/// With Op::custom, raw elements are folded by a function that shows any change of order.
struct Shape {
  Collective kind = Collective::allreduce;
  std::size_t count = 0;  ///< In a part. Count tables vary from 0 to this.
  DataType type = DataType::float32;
  Op op = Op::sum;
  std::size_t width = 0;  ///< Of raw elements.
};

/// All sixteen.
std::vector<Collective> every_collective();

/// One collective for all ranks of a group, with random inputs, root, tables and choice of in
/// place, and the memory that a plain reference says each rank must end with.
struct Task {
  /// It can save the time for all results but one rank's.
  Task(const Shape& shape, std::size_t ranks, std::mt19937_64& random,
       std::optional<Rank> only = {});

  /// Where a buffer lies in a rank's memory, in elements.
  struct Side {
    std::size_t first = 0;
    std::size_t count = 0;
    std::vector<std::uint64_t> counts{};
    std::vector<std::uint64_t> offsets{};
  };

  struct Share {
    Side input;
    Side output;
    Bytes before;
    Bytes after;
  };

  Call call;  ///< Without buffers.
  std::size_t element_bytes;
  std::vector<Share> shares;  ///< By rank.
  std::string name;
};

/// One rank's memory for a task.
class Buffers {
 public:
  Buffers(const Task& task, Rank rank);

  [[nodiscard]] Call call();
  /// Checks all of it, after the call has had this outcome.
  void check(const Status& outcome) const;

 private:
  const Task& task_;
  Rank rank_;
  const Task::Share& share_;
  Bytes memory_;  ///< After a byte that misaligns it.
};

/// One rank's part in a task, from the moment that it is started.
class Attempt {
 public:
  Attempt(Process& process, End& group, const Task& task);

  /// Waits, and checks all of the rank's memory.
  Status finish();

 private:
  Process& process_;
  Buffers buffers_;
  std::unique_ptr<engine::Operation> operation_;
};

}  // namespace standfast::sim
