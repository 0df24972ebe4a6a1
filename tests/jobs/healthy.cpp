// Ranks that all stay alive: right results, wrong arguments, threads and forks.

#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <functional>
#include <new>
#include <numeric>
#include <random>

#include "functions.hpp"
#include "mistakes.hpp"
#include "resets.hpp"
#include "trial.hpp"

namespace {

using namespace standfast;
using namespace program;

void sizes(Group& world) {
  int salt = 0;
  for (const std::size_t edge : {1, 8, 1024, 4096, 16384, 32768, 131072}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1})
      require_all_right(world, count, ++salt);
  }
  const std::vector<std::uint64_t> zeros(world.size());
  const Output nothing(nullptr, 0, DataType::float32);
  for (const Collective kind : kCollectives) {
    world
        .run({.kind = kind,
              .input = nothing,
              .output = nothing,
              .input_parts = {zeros},
              .output_parts = {zeros}})
        .value();
    require_usable(world, 3);
  }
}

/// In place, which halves the memory. With `bytes` its elements are four times as many.
void huge(Group& world, const Arguments& arguments) {
  Trial trial(world, kind_of(arguments), arguments.number("count"), 0, Trial::Place::in);
  Call call = trial.call();
  if (arguments.number("bytes") == 1) {
    call.input = {call.input.data, call.input.bytes(), DataType::byte};
    call.output = {call.output.data, call.output.bytes(), DataType::byte};
  }
  world.run(call).value();
  trial.require_right();
}

/// What is prepared keeps its own label and tables, and reads its buffers anew in each run.
void persistent(Group& world) {
  for (const Collective kind : kCollectives) {
    for (const std::size_t count : {3, 20'000}) {
      Trial trial(world, kind, count, 1);
      Call call = trial.call();
      std::string label(100, 'a');
      std::vector counts(call.output_parts.counts.begin(), call.output_parts.counts.end());
      call.options.label = label;
      call.output_parts.counts = counts;
      const Persistent prepared = world.prepare(call);
      std::ranges::fill(label, static_cast<char>('b' + world.rank()));
      std::ranges::fill(counts, 1);
      for (int run = 0; run < 4; ++run) {
        trial.refill(run);
        (run % 2 == 0 ? prepared.run() : prepared.start().wait()).value();
        trial.require_right();
      }
    }
  }
}

/// Many in flight at once, waited for from the last to the first.
void pipelined(Group& world) {
  std::deque<Trial> trials;
  std::vector<Work> works;
  for (int i = 0; i < 96; ++i) {
    const auto place = i % 3 == 0 ? Trial::Place::in : Trial::Place::apart;
    Trial& trial =
        trials.emplace_back(world, kCollectives.at(i % kCollectives.size()), i * i * 4, i, place);
    works.push_back(world.start(trial.call()));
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
  if (world.rank() == 1) open_gate("finished");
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
  in_threads(kThreads, call);
  constexpr std::int64_t kAll = kThreads * kCalls;
  require(std::reduce(totals.begin(), totals.end()) == world.size() * kAll * (kAll - 1) / 2,
          "every input is counted once");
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

// The library allocates through these too. Inlined, they would look mismatched to the compiler.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* memory =
      --allocations_to_failure == 0 ? nullptr : std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  const std::size_t count = arguments.number("count", 0);
  Job job = init().value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"results", [&] { require_all_right(world, count, 0); }},
      {"huge", [&] { huge(world, arguments); }},
      {"persistent", [&] { persistent(world); }},
      {"function", [&] { reduce_by_function(world); }},
      {"throwing", [&] { throw_in_function(world, count); }},
      {"no_memory", [&] { run_out_of_memory(world); }},
      {"churn", [&] { churn(world); }},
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
  run_through_resets(world, arguments.number("resets", 0), modes.at(arguments.text("mode")));
  report(world.rank(), "done");
}
