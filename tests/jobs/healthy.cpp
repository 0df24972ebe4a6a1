// Ranks that all stay alive: right results, wrong arguments, threads and forks.

#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;

constexpr std::array kMovers{Collective::broadcast, Collective::allgather, Collective::allreduce};

void results(Group& world, std::size_t count) {
  int salt = 0;
  for (const Collective kind : kMovers) {
    Trial blocking(world, kind, count, ++salt);
    world.run(blocking.call()).value();
    blocking.require_right();
    Trial in_place(world, kind, count, ++salt);
    world.start(in_place.call_in_place()).wait().value();
    in_place.require_right();
  }
  world.barrier().value();
}

void sizes(Group& world) {
  for (const std::size_t edge : {1, 8, 1024, 4096, 16384, 32768, 131072}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1}) results(world, count);
  }
  for (const Collective kind : kMovers) {
    const Output nothing(nullptr, 0, DataType::float32);
    world.run({.kind = kind, .input = nothing, .output = nothing}).value();
    require_usable(world, 3);
  }
}

/// Many in flight at once, waited for from the last to the first.
void pipelined(Group& world) {
  std::deque<Trial> trials;
  std::vector<Work> works;
  for (int i = 0; i < 60; ++i) {
    Trial& trial = trials.emplace_back(world, static_cast<Collective>(i % 4), i * i * 11, i);
    works.push_back(world.start(i % 3 == 0 ? trial.call_in_place() : trial.call()));
  }
  works.back().wait().value();
  for (const Work& work : works) require(work.test() && work.wait().ok(), "they end in order");
  for (const Trial& trial : trials) trial.require_right();
}

float tree_sum(std::span<const float> values) {
  if (values.size() == 1) return values[0];
  const std::size_t left = std::bit_floor(values.size() - 1);
  return tree_sum(values.first(left)) + tree_sum(values.subspan(left));
}

/// Sums that depend on their order, at addresses that differ by rank and fit no float.
void unaligned(Group& world) {
  for (const std::size_t count : {5, 1023, 70001}) {
    std::mt19937 random(count);
    std::normal_distribution<float> normal;
    std::vector<float> own;
    std::vector<float> sums;
    std::vector<float> row(world.size());
    while (own.size() < count) {
      std::ranges::generate(row, [&] { return normal(random); });
      own.push_back(row[world.rank()]);
      sums.push_back(tree_sum(row));
    }
    const std::size_t bytes = count * sizeof(float);
    const std::size_t at = 1 + world.rank();
    Bytes buffer(at + bytes + 64, std::byte{0x5a});
    Bytes wanted = buffer;
    std::memcpy(&buffer[at], own.data(), bytes);
    std::memcpy(&wanted[at], sums.data(), bytes);
    world.allreduce(Output(&buffer[at], count, DataType::float32), Op::sum).value();
    require(buffer == wanted, "the sum has the tree's bits, and its neighbours are untouched");
  }
}

/// Rank 0 makes no call between its start and the gate, which rank 1 opens once it has the result.
void unattended(Group& world) {
  Trial trial(world, Collective::allreduce, 1'000'003);
  const Work work = world.start(trial.call());
  if (world.rank() == 0) await_gate("finished");
  work.wait().value();
  trial.require_right();
  if (world.rank() == 1) std::ofstream("finished").put('\n');
}

/// Calls of one shape, so that threads may pair up in any order. Sums are linear, so all of them
/// together must give the sum of all inputs.
void threads(Group& world, std::size_t count) {
  constexpr int kThreads = 4;
  constexpr int kCalls = 100;
  std::array<std::int64_t, kThreads> totals{};
  const auto call = [&](int thread) {
    for (int i = 0; i < kCalls; ++i) {
      std::vector<std::int64_t> data(count, (thread * kCalls) + i);
      (i % 2 == 0 ? world.allreduce(data, Op::sum) : world.async().allreduce(data, Op::sum).wait())
          .value();
      require(std::ranges::count(data, data[0]) == std::ssize(data), "no two calls are mixed");
      totals.at(thread) += data[0];
    }
  };
  std::vector<std::thread> callers;
  callers.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) callers.emplace_back(call, thread);
  for (std::thread& caller : callers) caller.join();
  constexpr std::int64_t kAll = kThreads * kCalls;
  require(std::reduce(totals.begin(), totals.end()) == world.size() * kAll * (kAll - 1) / 2,
          "every input is counted once");
}

/// Rank 2 changes its call in each way. The group must work after each.
void disagree(Group& world, std::size_t count) {
  using enum Collective;
  const auto attempt = [&](
                           const std::string& topic, Collective kind, std::size_t odd_count,
                           const std::function<void(Call&)>& change = [](Call&) {}) {
    Trial trial(world, kind, world.rank() == 2 ? odd_count : count);
    Call call = trial.call();
    if (world.rank() == 2) change(call);
    report(world.rank(), topic, world.run(call));
    trial.require_input_untouched();
    require_usable(world, count);
  };
  for (const std::size_t odd : {count - 1, count + 1, count / 2, std::size_t{0}}) {
    attempt("allreduce-" + std::to_string(odd), allreduce, odd);
    attempt("broadcast-" + std::to_string(odd), broadcast, odd);
    attempt("allgather-" + std::to_string(odd), allgather, odd);
  }
  attempt("type", allreduce, count,
          [](Call& call) { call.input.type = call.output.type = DataType::float32; });
  attempt("operator", allreduce, count, [](Call& call) { call.op = Op::max; });
  attempt("root", broadcast, count, [](Call& call) { call.root = 2; });
  attempt("broadcast", allreduce, count, [](Call& call) { call.kind = broadcast; });
  attempt("barrier", allgather, count, [](Call& call) { call.kind = barrier; });
  attempt("short-output", allgather, count, [](Call& call) { --call.output.count; });
  attempt("null-input", allreduce, count, [](Call& call) { call.input.data = nullptr; });
  attempt("no-such-root", broadcast, count, [](Call& call) { call.root = 4; });
  attempt("overflow", allgather, count, [](Call& call) { call.input.count = SIZE_MAX / 2; });
  attempt("refusal", allreduce, count, [](Call& call) { call.refusal = "out of memory"; });

  Trial trial(world, allreduce, count);
  Call call = trial.call();
  call.options.label = world.rank() % 2 == 0 ? "a" : "b";
  report(world.rank(), "labels", world.run(call));
  require_usable(world, count);
}

/// The child destroys its copy of the job too, which must not make the rank leave.
void forked(Job& job) {
  const int rank = job.world().rank();
  Trial trial(job.world(), Collective::allreduce, 100'000);
  const Work pending = job.world().start(trial.call());
  const int child = ::fork();
  if (child == 0) {
    report(rank, "collective", job.world().barrier());
    report(rank, "table", job.table().set("key", "value"));
    static_cast<void>(pending.wait());
    static_cast<void>(Job(std::move(job)));
    std::_Exit(0);
  }
  int status = -1;
  require(::waitpid(child, &status, 0) == child && status == 0, "the child ends well");
  pending.wait().value();
  trial.require_right();
  require_usable(job.world(), 5);
}

/// Collectives, until the gate is open.
void steady(Group& world) {
  require_usable(world, 5);
  report(world.rank(), "running");
  for (std::array open{0}; open[0] == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    require_usable(world, 5000);
    open[0] = is_open("finish") ? 1 : 0;
    world.allreduce(open, Op::max).value();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  const std::size_t count = arguments.number("count", 0);
  Job job = init().value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"results", [&] { results(world, count); }},
      {"sizes", [&] { sizes(world); }},
      {"pipelined", [&] { pipelined(world); }},
      {"unaligned", [&] { unaligned(world); }},
      {"unattended", [&] { unattended(world); }},
      {"threads", [&] { threads(world, count); }},
      {"disagree", [&] { disagree(world, count); }},
      {"forked", [&] { forked(job); }},
      {"steady", [&] { steady(world); }},
      {"twice", [&] { report(world.rank(), "again", Status(init().error())); }},
  };
  modes.at(arguments.text("mode"))();
  report(world.rank(), "done");
}
