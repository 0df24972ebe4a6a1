#include "sim/workload.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <set>

#include "kernels/reference.hpp"

namespace standfast::sim {
namespace {

using enum Collective;
using Matrix = std::vector<std::vector<std::uint64_t>>;

/// What the manual says of a collective, apart from the library's own table.
struct Facts {
  explicit Facts(Collective kind) {
    const auto any = [kind](const std::set<Collective>& kinds) { return kinds.contains(kind); };
    moves_data = !any({barrier, fan_in, fan_out});
    to_root = any({reduce, gather, gatherv});
    from_root = any({broadcast, scatter, scatterv});
    reduces = any({allreduce, reduce, reduce_scatter, reduce_scatterv});
    input_parts = any({scatter, scatterv, alltoall, alltoallv, reduce_scatter, reduce_scatterv});
    output_parts = any({allgather, allgatherv, gather, gatherv, alltoall, alltoallv});
    tables = any({allgatherv, gatherv, scatterv, alltoallv, reduce_scatterv});
  }

  bool moves_data, to_root, from_root, reduces, input_parts, output_parts, tables;
};

std::byte fold(std::byte left, std::byte right) {
  return static_cast<std::byte>((3 * std::to_integer<unsigned>(left)) +
                                (5 * std::to_integer<unsigned>(right)) + 1);
}

Bytes fold_tree(std::span<const Bytes> inputs) {
  if (inputs.size() == 1) return inputs.front();
  const std::size_t half = std::bit_floor(inputs.size() - 1);
  Bytes left = fold_tree(inputs.first(half));
  std::ranges::transform(left, fold_tree(inputs.subspan(half)), left.begin(), fold);
  return left;
}

/// Elements from each rank to each rank. It is symmetric if it is for an exchange in place.
Matrix draw_counts(const Facts& facts, std::size_t most, std::size_t ranks, bool in_place,
                   std::mt19937_64& random) {
  Matrix counts(ranks, std::vector<std::uint64_t>(ranks, facts.moves_data ? most : 0));
  for (std::size_t from = 0; from < ranks && facts.tables; ++from) {
    for (std::size_t to = 0; to < ranks; ++to) {
      std::uint64_t& count = counts[from][to] =
          std::array{std::size_t{0}, most, most, random() % (most + 1)}[random() % 4];
      if (!facts.input_parts) count = counts[from][0];
      if (!facts.output_parts) count = counts[0][to];
      if (facts.input_parts && facts.output_parts && in_place && to < from)
        count = counts[to][from];
    }
  }
  return counts;
}

/// A buffer of parts: packed, or `scattered` backwards with gaps.
Task::Side lay_out(std::vector<std::uint64_t> counts, bool scattered) {
  Task::Side side{.counts = std::move(counts)};
  side.offsets.resize(side.counts.size());
  for (std::size_t turn = 0; turn < side.counts.size(); ++turn) {
    const std::size_t rank = scattered ? side.counts.size() - 1 - turn : turn;
    side.offsets[rank] = side.count;
    side.count += side.counts[rank] + (scattered ? 1 : 0);
  }
  return side;
}

std::size_t part_of(const Task::Side& side, std::size_t rank) {
  return side.first + (side.offsets.empty() ? 0 : side.offsets[rank]);
}

/// Places a rank's buffers, with a spare element before, between and after.
Task::Share arrange(const Facts& facts, const Matrix& counts, std::size_t rank, std::size_t root,
                    bool in_place, bool scattered) {
  std::vector<std::uint64_t> column;
  for (const auto& row : counts) column.push_back(row[rank]);
  Task::Share share{{.count = counts[rank][root]}, {.count = column[root]}, {}, {}};
  if (facts.input_parts) share.input = lay_out(counts[rank], scattered);
  if (facts.output_parts) share.output = lay_out(column, scattered);
  share.input.first = share.output.first = 1;
  if (!in_place) {
    share.output.first = share.input.count + 2;
  } else if (facts.input_parts && !facts.output_parts) {
    share.output.first = part_of(share.input, rank);
  } else if (facts.output_parts && !facts.input_parts) {
    share.input.first = part_of(share.output, rank);
  }
  return share;
}

Bytes draw_elements(const Shape& shape, std::size_t count, std::mt19937_64& random) {
  if (shape.op == Op::minloc || shape.op == Op::maxloc)
    return testing::random_located(shape.type, count, random);
  if (shape.type == DataType::byte)
    return testing::random_elements(DataType::uint8, count * std::max<std::size_t>(shape.width, 1),
                                    random);
  return testing::random_elements(shape.type, count, random);
}

void work_out(Task& task, const Shape& shape, const Matrix& counts, std::size_t to) {
  const Facts facts(shape.kind);
  const auto root = static_cast<std::size_t>(task.call.root);
  const std::size_t size = task.element_bytes;
  Task::Share& share = task.shares[to];
  share.after = share.before;
  if (facts.to_root && to != root) return;
  std::vector<Bytes> parts;
  for (std::size_t from = 0; from < counts.size(); ++from) {
    const std::byte* first = &task.shares[from].before[part_of(task.shares[from].input, to) * size];
    parts.emplace_back(first, first + (counts[from][to] * size));
  }
  const auto put = [&](std::size_t from, const Bytes& part) {
    std::ranges::copy(part, &share.after[part_of(share.output, from) * size]);
  };
  if (facts.reduces) {
    put(0, shape.op == Op::custom ? fold_tree(parts)
                                  : testing::reference_reduce(shape.type, shape.op, parts));
    return;
  }
  for (std::size_t from = 0; from < counts.size(); ++from) {
    if (!facts.from_root || from == root) put(from, parts[from]);
  }
}

}  // namespace

std::vector<Collective> every_collective() {
  std::vector<Collective> kinds{barrier};
  while (kinds.back() != reduce_scatterv) kinds.push_back(successor(kinds.back()));
  return kinds;
}

Task::Task(const Shape& shape, std::size_t ranks, std::mt19937_64& random, std::optional<Rank> only)
    : call{.kind = shape.kind, .op = shape.op, .root = static_cast<int>(random() % ranks)} {
  const Facts facts(shape.kind);
  const bool in_place = random() % 2 == 0 || shape.kind == broadcast;
  const bool scattered = random() % 2 == 0 && facts.tables;
  const bool located = shape.op == Op::minloc || shape.op == Op::maxloc;
  call.input = call.output = {nullptr, 0, shape.type, located ? kLocatedBytes : shape.width};
  element_bytes = call.input.element_bytes();
  call.combine = Operator([size = element_bytes](void* left, const void* right, std::size_t count) {
                   const std::span results(static_cast<std::byte*>(left), count * size);
                   std::ranges::transform(
                       results, std::span(static_cast<const std::byte*>(right), count * size),
                       results.begin(), fold);
                   return Status();
                 }).combine;
  name = std::string(wire::name_of(wire::kind_of(shape.kind))) + " of " +
         std::to_string(shape.count) + " " + std::string(name_of(shape.type)) + " by " +
         std::string(name_of(shape.op)) + (in_place ? " in place" : "");

  const Matrix counts = draw_counts(facts, shape.count, ranks, in_place, random);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    Share& share =
        shares.emplace_back(arrange(facts, counts, rank, call.root, in_place, scattered));
    const std::size_t end =
        std::max(share.input.first + share.input.count, share.output.first + share.output.count);
    share.before = draw_elements(shape, end + 1, random);
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    if (only.value_or(rank_at(rank)) == rank_at(rank)) work_out(*this, shape, counts, rank);
  }
  for (Share& share : shares) {
    if (!scattered) share.input.offsets = share.output.offsets = {};  // The library packs them.
  }
}

Buffers::Buffers(const Task& task, Rank rank)
    : task_(task),
      rank_(rank),
      share_(task.shares[index_of(rank)]),
      memory_(share_.before.size() + 1) {
  std::ranges::copy(share_.before, &memory_[1]);
}

Call Buffers::call() {
  Call call = task_.call;
  call.input.data = &memory_[1 + (share_.input.first * task_.element_bytes)];
  call.input.count = share_.input.count;
  call.input_parts = {share_.input.counts, share_.input.offsets};
  call.output.data = &memory_[1 + (share_.output.first * task_.element_bytes)];
  call.output.count = share_.output.count;
  call.output_parts = {share_.output.counts, share_.output.offsets};
  return call;
}

void Buffers::check(const Status& outcome) const {
  Bytes memory(memory_.begin() + 1, memory_.end());
  if (!outcome.ok()) {  // Only the output is then unspecified.
    const std::size_t first = share_.output.first * task_.element_bytes;
    std::copy_n(&share_.before[first], share_.output.count * task_.element_bytes, &memory[first]);
  }
  EXPECT_TRUE(memory == (outcome.ok() ? share_.after : share_.before))
      << task_.name << " on rank " << number(rank_) << " of a group of " << task_.shares.size();
}

Attempt::Attempt(Process& process, End& group, const Task& task)
    : process_(process),
      buffers_(task, group.scope.place.rank),
      operation_(std::make_unique<engine::Operation>(wire::kind_of(task.call.kind), buffers_.call(),
                                                     group.scope.place)) {
  Process::start(group, *operation_);
}

Status Attempt::finish() {
  Status status = process_.wait(*operation_);
  buffers_.check(status);
  return status;
}

}  // namespace standfast::sim
