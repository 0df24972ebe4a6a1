#include "engine/pipeline.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "base/bytes.hpp"
#include "engine/arguments.hpp"
#include "engine/costs.hpp"

namespace standfast::engine {
namespace {

using costs::kDepth;
using schedule::Stretch;
using transport::Panel;

constexpr std::size_t kRoundsAtATime = 8;  // Then the caller gets to look at other things.
static_assert(Panel::kShortRingBytes / kDepth / limits::kRanks >= limits::kCustomElementBytes);

/// In place, the lines that are written have just been read, and streaming them is the slower way.
kernels::Store store_for(const Operation& operation, const wire::Caches& caches) {
  const bool in_place = operation.input.data() == operation.output.data() &&
                        operation.input.size() >= operation.output.size();
  return costs::streams(caches, operation.output.size()) && !in_place ? kernels::Store::streaming
                                                                      : kernels::Store::cached;
}

}  // namespace

void Pipeline::prepare(const Operation& operation) {
  base_ += std::exchange(rounds_, 0);
  // Chunks are whole lines, which hold whole elements of every built-in type.
  const std::size_t grain = operation.combine ? operation.element_bytes : transport::kLine;
  plan(operation, grain);
  std::size_t wanted = settings_.chunk_bytes;
  if (wanted == 0) {
    wanted = board_.linked() ? costs::kLinkRoundBytes
                             : costs::chunk_bytes(settings_.caches, schedule_.cells);
  }
  chunk_ = std::min(wanted, board_.ring_bytes() / kDepth / schedule_.cells) / grain * grain;
  store_ = store_for(operation, settings_.caches);
  input_lasts_ = outlasts_its_readers(operation);
  if (!board_.radix()) stage(operation, 0);
}

void Pipeline::plan(const Operation& operation, std::size_t grain) {
  const Rank root{operation.signature.root};
  const std::optional<Rank> only = operation.traits().rooted ? std::optional(root) : std::nullopt;
  switch (operation.traits().pattern) {
    case wire::Pattern::none:
      prepare_confirmation();
      break;
    case wire::Pattern::broadcast:
      if (board_.linked() && costs::spreads(place_.size, operation.bytes)) {
        schedule::broadcast_in_blocks(schedule_, place_, operation.bytes, root);
      } else {
        schedule::broadcast(schedule_, place_, operation.bytes, root);
      }
      break;
    case wire::Pattern::gather:
      schedule::gather(schedule_, place_, operation.input.size(), operation.output_layout(), only);
      break;
    case wire::Pattern::scatter:
      schedule::scatter(schedule_, place_, operation.input_layout(), operation.output.size(), root);
      break;
    case wire::Pattern::alltoall:
      schedule::alltoall(schedule_, place_, operation.input_layout(), operation.output_layout());
      break;
    case wire::Pattern::reduce:
      if (!only && reduces_everywhere(operation)) {
        schedule::reduce_everywhere(schedule_, operation.bytes);
        break;
      }
      schedule::reduce(schedule_, place_, operation.bytes, grain, only,
                       board_.linked() ? schedule::Home::own : schedule::Home::neighbour);
      break;
    case wire::Pattern::reduce_scatter:
      schedule::reduce_scatter(schedule_, place_, operation.input_layout());
      break;
  }
}

/// Between two ranks that moves no more bytes, and saves a round. In shared memory it is the lines
/// that go from core to core and back that count, and reducing by blocks moves half as many.
bool Pipeline::reduces_everywhere(const Operation& operation) const {
  return place_.size == 2 && board_.linked() && !operation.combine;
}

/// Whether what it stages stays unchanged until its readers have it. In place, a reduction by
/// blocks writes over a block only with the result that its reader has made of it.
bool Pipeline::outlasts_its_readers(const Operation& operation) const {
  const wire::Pattern pattern = operation.traits().pattern;
  return !overlap(operation.input, operation.output) || pattern == wire::Pattern::gather ||
         (pattern == wire::Pattern::reduce && !schedule_.collects.empty());
}

void Pipeline::prepare_confirmation() { schedule_.reset(1, 0); }

void Pipeline::start(std::size_t longest) {
  base_ += rounds_;  // A confirmation alone has had no `prepare`.
  rounds_ = std::max<std::size_t>((std::max(schedule_.length, longest) + chunk_ - 1) / chunk_, 1);
  staged_.own = staged_.all = board_.radix() ? 0 : 1;
  reduced_.own = reduced_.all = 0;
  collected_.own = collected_.all = 0;
}

bool Pipeline::advance(Operation& operation) {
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
    if (schedule_.reduce && reduced_.own < staged_.own && reached(staged_, reduced_.own + 1) &&
        reduce(operation, reduced_.own)) {
      pass(reduced_);
    }
    if (collected_.own < source.own &&
        (schedule_.collects.empty() || reached(source, collected_.own + 1))) {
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
  ++stage.own;
  // The last rounds free no slot that anyone needs, and a relay confirms for less.
  if (&stage == &collected_ && board_.radix() && stage.own + kDepth > rounds_) return;
  board_.publish(board_.panel(place_.rank).*stage.mark, base_ + stage.own);
}

std::byte* Pipeline::cell(Rank rank, std::size_t round, std::size_t index) const {
  const std::size_t slot = board_.linked() ? (base_ + round) % kDepth * (Panel::kRingBytes / kDepth)
                                           : round % kDepth * schedule_.cells * chunk_;
  return &board_.panel(rank).ring[slot + (index * chunk_)];
}

void Pipeline::stage(const Operation& operation, std::size_t round) {
  for (const schedule::Stage& move : schedule_.stages) {
    const Stretch part = move.input.chunk(round, chunk_);
    hand_on(cell(place_.rank, round, move.cell), {operation.input.data() + part.begin, part.size()},
            move.reader, input_lasts_);
  }
}

void Pipeline::hand_on(std::byte* own_cell, std::span<const std::byte> bytes,
                       std::optional<Rank> reader, bool lasting) {
  if (board_.is_seen(reader) && bytes.data() != own_cell)
    kernels::copy(own_cell, bytes.data(), bytes.size(), kernels::Store::cached);
  transport::Mirror* mirror = board_.mirror();
  if (mirror == nullptr) return;
  lasting ? mirror->lend(own_cell, bytes, reader) : mirror->write(own_cell, bytes, reader);
  lent_ = lent_ || lasting;
}

void Pipeline::finish() {
  if (std::exchange(lent_, false)) board_.mirror()->reclaim();
}

/// False while a user's function is at work on it.
bool Pipeline::reduce(Operation& operation, std::size_t round) {
  const schedule::Reduce& move = schedule_.reduce.value();
  const Stretch part = move.input.chunk(round, chunk_);
  if (part.size() == 0) return true;
  if (move.source) {
    const std::byte* from = cell(*move.source, round, move.cell);
    kernels::copy(&operation.output[part.begin], from, part.size(), store_);
    hand_on(cell(place_.rank, round, move.cell), {from, part.size()}, move.reader, false);
    return true;
  }
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    inputs_[rank] = cell(rank_at(rank), round, move.cell);
  }
  inputs_[index_of(place_.rank)] = &operation.input[part.begin];

  std::byte* home = move.home ? cell(*move.home, round, move.cell) : nullptr;
  kernels::Reduction reduction{operation.signature.type, operation.signature.op, inputs_,
                               part.size() / operation.element_bytes, home};
  if (move.output) {
    reduction.output = &operation.output[move.output->chunk(round, chunk_).begin];
    reduction.echo = home;
    reduction.store = store_;
  }
  if (!operation.combine) {
    kernels::reduce(reduction);
  } else if (!call_back(operation, reduction)) {
    return false;
  }
  // The cell is not used again until all have collected it.
  if (home != nullptr) hand_on(home, {home, part.size()}, move.reader, true);
  return true;
}

bool Pipeline::call_back(Operation& operation, const kernels::Reduction& reduction) {
  if (!operation.callback) {
    std::vector<Bytes> copies;
    copies.reserve(inputs_.size());
    for (const std::byte* input : inputs_)
      copies.emplace_back(input, input + (reduction.count * operation.element_bytes));
    operation.callback =
        std::make_shared<Callback>(operation.combine, std::move(copies), reduction.count);
    settings_.call_back(operation.callback);
  }
  if (!operation.callback->finished() || !operation.callback->status().ok()) {
    blocker_ = place_.rank;
    return false;
  }
  copy_bytes(operation.callback->result(), reduction.output);
  if (reduction.echo != nullptr) copy_bytes(operation.callback->result(), reduction.echo);
  operation.callback.reset();
  return true;
}

void Pipeline::collect(const Operation& operation, std::size_t round) {
  for (const schedule::Collect& move : schedule_.collects) {
    const Stretch part = move.output.chunk(round, chunk_);
    kernels::copy(operation.output.data() + part.begin, cell(move.from, round, move.cell),
                  part.size(), store_);
  }
  if (!schedule_.keep) return;
  const Stretch part = schedule_.keep->input.chunk(round, chunk_);
  const std::byte* from = operation.input.data() + part.begin;
  std::byte* to = operation.output.data() + schedule_.keep->output.chunk(round, chunk_).begin;
  if (to != from) kernels::copy(to, from, part.size(), store_);
}

}  // namespace standfast::engine
