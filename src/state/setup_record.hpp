// A replacement runs its program from the top while the others are deep in the loop. The
// collectives that it meets on the way are answered from its predecessor's record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "engine/operation.hpp"
#include "wire/messages.hpp"

namespace standfast::state {

class Recorder {
 public:
  /// Takes a completed operation, and its group's key. Past the limits it drops the record.
  void note(std::uint64_t group, const engine::Operation& operation);

  [[nodiscard]] const wire::Record& record() const { return record_; }

 private:
  wire::Record record_;
  std::size_t bytes_ = 0;
  std::size_t best_effort_bytes_ = 0;
};

class Replayer {
 public:
  explicit Replayer(wire::Record record) : record_(std::move(record)) {}

  /// Gives the operation the outcome of the next one recorded for its group.
  Status replay(std::uint64_t group, const engine::Operation& operation);

 private:
  wire::Record record_;
  std::map<std::uint64_t, std::size_t> next_;  ///< Where each group goes on in the record.
  std::size_t replayed_ = 0;
};

/// What is wrong with a record that has overflowed.
std::string explain_overflow();

}  // namespace standfast::state
