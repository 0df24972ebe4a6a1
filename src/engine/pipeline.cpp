#include "engine/pipeline.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using limits::kKiB;
using limits::kMiB;
using schedule::kGrain;
using schedule::Stretch;
using transport::Panel;

constexpr std::size_t kDepth = 4;                  // Rounds in flight.
constexpr std::size_t kRoundsAtATime = 8;          // Then the caller gets to look at other things.
constexpr std::size_t kStreamingFrom = 16 * kMiB;  // Such an output would only empty the cache.
static_assert(Panel::kRingBytes / kDepth / limits::kRanksPerHost >= kGrain);

/// Small chunks let the stages overlap sooner, and large ones need fewer hand-overs.
std::size_t preferred_chunk(std::size_t length) {
  return std::clamp(length / 4, 8 * kKiB, 32 * kKiB);
}

/// In place, the lines that are written have just been read, and streaming them is the slower way.
kernels::Store store_for(const Operation& operation) {
  const bool in_place =
      wire::reduces(operation.signature.kind) && operation.input == operation.output;
  return operation.result_bytes >= kStreamingFrom && !in_place ? kernels::Store::streaming
                                                               : kernels::Store::cached;
}

}  // namespace

void Pipeline::prepare(const Operation& operation) {
  const wire::Signature& signature = operation.signature;
  if (wire::reduces(signature.kind)) {
    schedule::allreduce(schedule_, place_, operation.bytes);
  } else if (wire::has_root(signature.kind)) {
    schedule::broadcast(schedule_, place_, operation.bytes, Rank{signature.root},
                        operation.output != nullptr);
  } else {
    schedule::allgather(schedule_, place_, operation.bytes);
  }
  const std::size_t wanted = fixed_chunk_ != 0 ? fixed_chunk_ : preferred_chunk(schedule_.length);
  chunk_ = std::min(wanted, Panel::kRingBytes / kDepth / schedule_.cells) / kGrain * kGrain;
  store_ = store_for(operation);
  planned_ = (schedule_.length + chunk_ - 1) / chunk_;
  stage(operation, 0);
}

void Pipeline::prepare_confirmation() {
  schedule_.reset(0, 0);
  planned_ = 1;
}

void Pipeline::start() {
  base_ += rounds_;
  rounds_ = planned_;
  staged_.own = staged_.all = 1;
  reduced_.own = reduced_.all = 0;
  collected_.own = collected_.all = 0;
}

bool Pipeline::advance(const Operation& operation) {
  // What comes last here is the oldest, so its blocker is the one that remains.
  Stage& source = schedule_.reduce ? reduced_ : staged_;
  bool moved = false;
  for (std::size_t turn = 0; turn < kRoundsAtATime; ++turn) {
    const std::uint64_t before = staged_.own + reduced_.own + collected_.own;
    if (staged_.own < std::min<std::uint64_t>(rounds_, collected_.own + kDepth) &&
        (staged_.own < kDepth || reached(collected_, staged_.own + 1 - kDepth))) {
      stage(operation, staged_.own);
      pass(staged_);
    }
    if (schedule_.reduce && reduced_.own < staged_.own && reached(staged_, reduced_.own + 1)) {
      reduce(operation, reduced_.own);
      pass(reduced_);
    }
    if (collected_.own < source.own && reached(source, collected_.own + 1)) {
      collect(operation, collected_.own);
      pass(collected_);
    }
    if (staged_.own + reduced_.own + collected_.own == before) break;
    moved = true;
  }
  return moved;
}

bool Pipeline::reached(Stage& stage, std::uint64_t rounds) {
  if (stage.all >= rounds) return true;
  std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
  for (std::size_t peer = 0; peer < place_.size; ++peer) {
    if (rank_at(peer) == place_.rank) continue;
    const std::uint64_t mark = (board_.panel(rank_at(peer)).*stage.mark).read();
    if (mark < base_ + rounds) {
      blocker_ = rank_at(peer);
      return false;
    }
    least = std::min(least, mark - base_);
  }
  stage.all = least;
  return true;
}

void Pipeline::pass(Stage& stage) {
  board_.publish(board_.panel(place_.rank).*stage.mark, base_ + ++stage.own);
}

std::byte* Pipeline::cell(Rank rank, std::size_t round, std::size_t index) const {
  return &board_.panel(rank).ring[((round % kDepth * schedule_.cells) + index) * chunk_];
}

void Pipeline::stage(const Operation& operation, std::size_t round) {
  for (const schedule::Stage& move : schedule_.stages) {
    const Stretch part = move.input.chunk(round, chunk_);
    std::byte* to = cell(place_.rank, round, move.cell);
    kernels::copy(to, operation.input + part.begin, part.size(), kernels::Store::cached);
    board_.share(to, part.size(), move.reader);
  }
}

void Pipeline::reduce(const Operation& operation, std::size_t round) {
  if (!schedule_.reduce) return;
  const schedule::Reduce& move = *schedule_.reduce;
  const Stretch part = move.stretch.chunk(round, chunk_);
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    inputs_[rank] = cell(rank_at(rank), round, move.cell);
  }
  inputs_[index_of(place_.rank)] = operation.input + part.begin;
  const DataType type = operation.signature.type;
  std::byte* echo = cell(move.home, round, move.cell);
  kernels::reduce({type, operation.signature.op, inputs_, part.size() / size_of(type),
                   operation.output + part.begin, echo, store_});
  board_.share(echo, part.size());
}

void Pipeline::collect(const Operation& operation, std::size_t round) {
  for (const schedule::Collect& move : schedule_.collects) {
    const Stretch part = move.output.chunk(round, chunk_);
    kernels::copy(operation.output + part.begin, cell(move.from, round, move.cell), part.size(),
                  store_);
  }
}

}  // namespace standfast::engine
