// Mistakes with windows, and peers that are lost while a rank uses them or does nothing.

#include <limits>

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;
using Words = std::vector<std::int64_t>;

/// Rank 0 makes them, on a window of 4 elements of rank 1's.
void mistakes(Group& world) {
  const int rank = world.rank();
  Words memory(6, 7);
  std::vector<float> floats(4);
  report(rank, "types", status_of(rank == 0 ? world.window(memory) : world.window(floats)));
  report(rank, "null",
         status_of(world.window(rank == 0 ? Output(memory) : Output(nullptr, 1, DataType::int64))));

  const Counter landed;
  const Counters counters{Counter(), Counter()};
  const Window window = world.window(std::span(memory).subspan(1, rank == 1 ? 4 : 0), landed)
                            .value()
                            .endpoint(counters);
  require(window.size(0) == 0 && window.size(1) == 4, "all know the sizes");
  const Group stranger = world.subgroup(std::array{0, 1}).value();
  Words two(2, 9);
  if (rank == 0) {
    const Words large(kInjectBytes / 8 + 1);
    const std::size_t far = std::numeric_limits<std::size_t>::max() / 8 + 1;
    report(rank, "past", window.put(two, 1, 3));
    report(rank, "far", window.accumulate(two, 1, far));
    report(rank, "type", window.put(floats, 1));
    report(rank, "operator", window.accumulate(two, 1, 0, Op::average));
    report(rank, "rank", window.put(two, 2));
    report(rank, "inject", window.inject(large, 1));
    require(counters.remote->errors() == 6, "a write that is refused is a remote error too");
    report(rank, "get", window.get(two, 1, 3));
    report(rank, "atomic", status_of(window.fetch_add(std::int64_t{1}, 1, 4)));
    require(counters.local->errors() == 8 && counters.local->value() == 0, "errors are counted");
    report(rank, "counted", counters.local->wait(1));
    counters.local->reset();
    report(rank, "deadline", counters.local->wait(1, Seconds(0.02)));
    report(rank, "message", world.inject(large, 1));
    report(rank, "stranger", window.through(stranger).put(two, 1));
    window.flush().value();
  }
  world.barrier().value();
  if (rank == 1) window.withdraw();
  world.barrier().value();
  if (rank == 0) {
    window.put(two, 1).value();
    report(rank, "withdrawn", window.flush());
    report(rank, "known", window.put(two, 1));
  }
  window.close().value();
  report(rank, "closed", window.get(two, 1));
  require(memory == Words(6, 7) && two == Words(2, 9) && landed.value() == 0, "nothing is touched");
}

/// Rank 2 stops, with all kinds of waits for it pending on rank 0. The test then kills it, or not.
void lose(Group& world) {
  Words memory(1 << 17);
  const Counter landed;
  const Counter remote;
  const Window window = world.window(memory, landed).value();
  world.barrier().value();
  if (world.rank() == 2) {
    report(2, "stopping");
    static_cast<void>(std::raise(SIGSTOP));
  }
  if (world.rank() == 1) {
    require(world.recv({}, {0}).ok() && memory[0] == 5, "the living go on");
    return;
  }
  await_gate("stopped");
  const std::array<std::int64_t, 1> word{5};
  const Words large(memory.size());
  Words back(1);
  window.endpoint({.remote = remote}).put(word, 2).value();
  const Work getting = window.start_get(back, 2);
  const Work putting = window.start_put(large, 2);
  const Work triggered = window.when(landed, 1).start_put(word, 1);
  report(0, "pending");
  report(0, "counter", landed.wait(1));
  report(0, "remote", remote.wait(1));
  report(0, "get", getting.wait());
  report(0, "put", putting.wait());
  report(0, "trigger", triggered.wait());
  report(0, "notice", status_of(window.notice()));
  report(0, "flush", window.flush());
  report(0, "atomic", status_of(window.fetch_add(word[0], 2)));
  window.put(word, 1).value();
  window.flush(1).value();
  world.send({}, 1).value();
}

/// The target leaves as soon as it has counted the write, and the writer flushes only after that.
void parting(Job& job) {
  Words memory(1);
  const Counter landed;
  const Window window = job.world().window(memory, landed).value();
  if (job.world().rank() == 1) {
    landed.wait(1).value();
    return;
  }
  window.put(memory, 1).value();
  require(!job.world().recv({}, {1}).ok(), "it has left");
  window.flush().value();
  report(0, "abandoned", landed.wait(1));
}

/// Rank 0 writes through a window's parent group, and then through a context that rank 1 never
/// makes.
void contexts(Group& world) {
  Words memory(1);
  const std::array<std::int64_t, 1> word{7};
  const Window inner = world.context().value().window(memory).value();
  inner.through(world).put(word, 1 - world.rank()).value();
  inner.close().value();
  require(memory[0] == 7, "a context's window is reached through its parent");

  const Window window = world.window(memory).value();
  if (world.rank() == 1) {
    report(1, "lost", window.close());
    return;
  }
  const Window unserved = window.through(world.context().value());
  unserved.put(word, 1).value();
  report(0, "lost", window.close({.timeout = Seconds(1)}));
}

/// Ranks go one by one, the highest first, and the odd ones by dying. Before each goes, the rest
/// make a new group with it and watch that. The last one is idle for `pause` ms.
void dwindle(Group& world, int pause) {
  const int rank = world.rank();
  const Counter told;
  const auto watch = [&](const Group& group) {
    const auto handler = [=, name = group.name()](const Error& error) {
      report(rank, "told", name + ": " + json(error.ranks()));
      told.add();
    };
    group.on_failure(handler).value();
  };
  watch(world);
  std::uint64_t calls = 0;
  for (std::vector<int> rest = world.world_ranks(); rest.size() > 1; rest.pop_back()) {
    Group group = world.subgroup(rest, "of " + std::to_string(rest.size())).value();
    watch(group);
    group.barrier().value();
    if (rank == rest.back() && rank % 2 == 1) {
      // Or the rank above might still be there to be told of this death.
      require(!world.recv({}, {rank + 1}).ok(), "it has left");
      die();
    }
    if (rank == rest.back()) return;
    if (rest.back() % 2 == 1) told.wait(calls += 2).value();
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  Group alone = world.shrink().value();
  watch(alone);
  alone.barrier().value();
  require(told.value() == calls, "no handler is called twice");

  const Counter again;
  world.on_failure([=](const Error&) { again.add(); }).value();
  again.wait(calls / 2).value();
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  Job job = init().value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"mistakes", [&] { mistakes(world); }},
      {"lose", [&] { lose(world); }},
      {"contexts", [&] { contexts(world); }},
      {"parting", [&] { parting(job); }},
      {"dwindle", [&] { dwindle(world, arguments.number("pause")); }},
  };
  modes.at(arguments.text("mode"))();
  report(world.rank(), "done");
}
