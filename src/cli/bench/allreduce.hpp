// An allreduce as a workload for the measuring loop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "cli/bench/pattern.hpp"
#include "standfast/call.hpp"

namespace standfast::cli::bench {

/// One line of the report.
struct Case {
  std::size_t count = 0;
  DataType type = DataType::float32;
  Op op = Op::sum;

  [[nodiscard]] std::size_t bytes() const { return count * size_of(type); }
};

/// A batch of calls, each on buffers of its own. A small call takes little longer than reading the
/// clock or leaving a barrier, so several are timed together.
class Allreduce {
 public:
  /// A batch's inputs, and so its outputs, fill no more than this, unless it is a single call.
  static constexpr std::size_t kBatchBytes = std::size_t{16} * 1024;
  static constexpr std::size_t kBatchCalls = 64;

  /// The room that a case of this size needs for inputs, and again for outputs.
  static std::size_t room_for(std::size_t bytes) { return std::max(bytes, kBatchBytes); }

  /// What nccl-tests multiplies by to get the rate on each rank's link.
  static double bus_factor(int ranks) { return 2.0 * (ranks - 1) / ranks; }

  /// The calls are in place if `inputs` and `outputs` are the same memory.
  Allreduce(const Case& what, int rank, int ranks, std::span<std::byte> inputs,
            std::span<std::byte> outputs)
      : reduction_(make_reduction(what.type, what.op, rank, ranks)),
        bytes_(what.bytes()),
        stride_(std::max((bytes_ + kLine - 1) / kLine * kLine, kLine)),
        inputs_(inputs),
        outputs_(outputs) {
    const std::size_t batch = std::clamp(kBatchBytes / stride_, std::size_t{1}, kBatchCalls);
    for (std::size_t i = 0; i < batch; ++i) {
      calls_.push_back({.kind = Collective::allreduce,
                        .input = {slot(inputs_, i).data(), what.count, what.type},
                        .output = {slot(outputs_, i).data(), what.count, what.type},
                        .op = what.op});
    }
    // What an earlier case left here must not pass for a result.
    std::ranges::fill(outputs.first(room_for(bytes_)), std::byte{0xff});
  }

  [[nodiscard]] std::span<const Call> calls() const { return calls_; }

  /// Gives every call new inputs, as a program that had just computed them would.
  void rewrite() {
    phase_ += calls_.size();
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      reduction_.input.write(slot(inputs_, i), phase_ + i);
    }
  }

  /// The wrong elements in the results of all the calls.
  [[nodiscard]] std::size_t count_wrong() const {
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      wrong += reduction_.result.count_wrong(slot(outputs_, i), phase_ + i);
    }
    return wrong;
  }

 private:
  static constexpr std::size_t kLine = 64;

  [[nodiscard]] std::span<std::byte> slot(std::span<std::byte> room, std::size_t call) const {
    return room.subspan(call * stride_, bytes_);
  }

  Reduction reduction_;
  std::size_t bytes_;
  std::size_t stride_;
  std::span<std::byte> inputs_;
  std::span<std::byte> outputs_;
  std::vector<Call> calls_;
  std::size_t phase_ = 0;
};

}  // namespace standfast::cli::bench
