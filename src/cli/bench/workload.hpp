// Any collective as work for the measuring loop: its buffers, its inputs and its expected results.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cli/bench/pattern.hpp"
#include "cli/bench/shape.hpp"
#include "standfast/call.hpp"

namespace standfast::cli::bench {

/// The elements in each part of `rank`'s buffer. In a v-form, neighbours have a half more and a
/// half less than the mean. Two ranks of an all-to-all send each other the same, as in place they
/// must.
inline std::vector<std::uint64_t> counts_of(const Case& what, int rank, int ranks) {
  const std::size_t mean = what.count(ranks);
  std::vector<std::uint64_t> counts(what.parts(ranks), mean);
  if (!what.shape.uneven) return counts;
  for (std::size_t i = 0; i + 1 < counts.size(); i += 2) {
    counts[i] += (mean + 1) / 2;
    counts[i + 1] -= (mean + 1) / 2;
  }
  if (what.shape.input == what.shape.output) std::ranges::rotate(counts, counts.begin() + rank);
  return counts;
}

/// A batch of calls, each on buffers of its own. A small call takes little longer than reading the
/// clock or leaving a barrier, so several are timed together.
class Workload {
 public:
  /// A batch's inputs, and so its outputs, fill no more than this, unless it is a single call.
  static constexpr std::size_t kBatchBytes = std::size_t{16} * 1024;
  static constexpr std::size_t kBatchCalls = 64;

  /// The room that a case of this size needs for inputs, and again for outputs.
  static std::size_t room_for(std::size_t bytes) { return std::max(bytes, kBatchBytes); }

  /// The calls are in place if `inputs` and `outputs` are the same memory. A broadcast, having one
  /// buffer, always is.
  Workload(const Case& what, int rank, int ranks, std::span<std::byte> inputs,
           std::span<std::byte> outputs)
      : what_(what),
        rank_(rank),
        // What is only moved is its own reduction over one rank.
        patterns_(what.shape.reduces ? make_reduction(what.type, what.op, rank, ranks)
                                     : make_reduction(what.type, Op::sum, 0, 1)),
        counts_(counts_of(what, rank, ranks)),
        input_(extent_of(what.shape.input)),
        output_(extent_of(what.shape.output)),
        stride_(std::max((what.bytes(ranks) + kLine - 1) / kLine * kLine, kLine)),
        inputs_(what.shape.kind == Collective::broadcast ? outputs : inputs),
        outputs_(outputs) {
    const std::size_t batch = std::clamp(kBatchBytes / stride_, std::size_t{1}, kBatchCalls);
    for (std::size_t i = 0; i < batch; ++i) calls_.push_back(make_call(i));
    if (what.shape.root != Root::sink || rank == what.root) expect_pieces(ranks);
    // What an earlier case left here must not pass for a result.
    std::ranges::fill(outputs.first(room_for(what.bytes(ranks))), std::byte{0xff});
  }
  Workload(const Workload&) = delete;  // The calls point into it.
  Workload& operator=(const Workload&) = delete;

  [[nodiscard]] std::span<const Call> calls() const { return calls_; }

  /// Gives every call new inputs, as a program that had just computed them would.
  void rewrite() {
    phase_ += calls_.size();
    if (what_.shape.root == Root::source && rank_ != what_.root) return;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      patterns_.input.write(slot(inputs_, i, input_), phase_ + i + lead_of(rank_));
    }
  }

  /// The wrong elements in the results of all the calls.
  [[nodiscard]] std::size_t count_wrong() const {
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      for (const Piece& piece : pieces_) {
        wrong +=
            patterns_.result.count_wrong(slot(outputs_, i, piece.extent), phase_ + i + piece.lead);
      }
    }
    return wrong;
  }

 private:
  static constexpr std::size_t kLine = 64;

  /// Elements of a call's slot.
  struct Extent {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  /// A stretch of the output that holds the result's pattern, `lead` elements past the call's
  /// phase.
  struct Piece {
    Extent extent;
    std::size_t lead = 0;
  };

  static Extent part_of(std::span<const std::uint64_t> counts, int rank) {
    return {std::reduce(counts.begin(), counts.begin() + rank), counts[rank]};
  }

  /// The smaller buffer lies where this rank's part of the larger does, as a call in place needs.
  [[nodiscard]] Extent extent_of(Use use) const {
    if (use == Use::whole && what_.shape.has_parts()) return part_of(counts_, rank_);
    return {0, std::reduce(counts_.begin(), counts_.end())};
  }

  /// Ranks that move data share one pattern, and are told apart by where in it they begin.
  [[nodiscard]] std::size_t lead_of(int rank) const {
    constexpr std::size_t kApart = 331;
    return what_.shape.reduces ? 0 : kApart * rank;
  }

  void expect_pieces(int ranks) {
    // Where in the source's input this rank's share begins.
    const auto lead_from = [&](int source) {
      if (what_.shape.input != Use::parts) return lead_of(source);
      return lead_of(source) + part_of(counts_of(what_, source, ranks), rank_).first;
    };
    if (what_.shape.output != Use::parts) {
      pieces_.push_back({output_, lead_from(what_.root)});
      return;
    }
    for (int source = 0; source < ranks; ++source) {
      pieces_.push_back({part_of(counts_, source), lead_from(source)});
    }
  }

  [[nodiscard]] Call make_call(std::size_t index) const {
    const Shape& shape = what_.shape;
    Call call{.kind = shape.kind,
              .input = {slot(inputs_, index, input_).data(), input_.count, what_.type},
              .output = {slot(outputs_, index, output_).data(), output_.count, what_.type},
              .op = what_.op,
              .root = what_.root};
    if (shape.uneven && shape.input == Use::parts) call.input_parts.counts = counts_;
    if (shape.uneven && shape.output == Use::parts) call.output_parts.counts = counts_;
    return call;
  }

  [[nodiscard]] std::span<std::byte> slot(std::span<std::byte> room, std::size_t call,
                                          Extent extent) const {
    const std::size_t width = size_of(what_.type);
    return room.subspan(call * stride_ + extent.first * width, extent.count * width);
  }

  Case what_;
  int rank_;
  Reduction patterns_;
  std::vector<std::uint64_t> counts_;
  Extent input_;
  Extent output_;
  std::size_t stride_;
  std::span<std::byte> inputs_;
  std::span<std::byte> outputs_;
  std::vector<Call> calls_;
  std::vector<Piece> pieces_;  ///< None on a rank that has no output.
  std::size_t phase_ = 0;
};

}  // namespace standfast::cli::bench
