// A protected loop whose ranks talk through windows alone. No wait has a barrier to lean on, so a
// count or a write that was lost, repeated or taken from the next step changes the bits.

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;

constexpr std::uint64_t kSteps = 8;

std::uint64_t mix(std::uint64_t one, std::uint64_t other) {
  return (one * 6364136223846793005U) + (other >> 7U) + other + 1;
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  const bool snapshots = arguments.text("mode") == "sharded";
  Job job = init().value();
  Group& world = job.world();
  const int next = (world.rank() + 1) % world.size();

  // The neighbour's last value, and the sum of all that any rank has sent.
  std::array<std::uint64_t, 2> halo{};
  std::array value{mix(world.rank(), 1)};
  const Counter landed;
  const Counter added;
  const Counter sent;
  const Window edge = world.window(std::span(halo).first(1), landed).value();
  const Window total = world.window(std::span(halo).last(1), added)
                           .value()
                           .through(world.context().value().endpoint({.remote = sent}));
  Memory state;
  if (snapshots) {
    state.sharded(halo).sharded(value);
  } else {
    state.per_rank(halo).per_rank(value);
  }

  // Only in snapshot mode is a write after the commit repeated exactly.
  const auto spread = [&]() -> Status {
    for (int rank = 0; rank < world.size(); ++rank) {
      if (Status status = total.accumulate(value, rank); !status.ok()) return status;
    }
    return {};
  };
  std::vector<Group> contexts;
  const auto step = [&](Loop& loop) -> Status {
    if (loop.interlude()) return {};
    const std::uint64_t index = loop.index();
    const std::uint64_t ranks = world.size();
    require(landed.errors() + sent.errors() == 0 && sent.value() == index * ranks,
            "a step begins with the counts of the steps before it");
    if (index > 0) {
      const Result<Notice> earlier = edge.notice();
      if (!earlier.ok()) return earlier.error();
      require(earlier.value().immediate == index - 1, "the last step's notice is still there");
    }
    // Those of earlier steps are kept, and must not get in the way of a repair.
    Result<Group> made = world.context();
    if (!made.ok()) return made.error();
    Status status = edge.through(contexts.emplace_back(made.value())).put(value, next, 0, {index});
    if (status.ok()) status = landed.wait(index + 1);
    if (!status.ok()) return status;
    require(landed.value() == index + 1, "no write is counted twice");
    value[0] = mix(value[0], halo[0]);
    return !snapshots || loop.commit() ? spread() : Status();
  };
  job.protect(state).run({.total = kSteps, .interludes = {{.every_steps = 2}}}, step).value();

  require(added.value() == kSteps * world.size(), "every write has landed once");
  report(world.rank(), "bits", std::to_string(value[0]) + " " + std::to_string(halo[1]));
}
