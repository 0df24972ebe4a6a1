// Ranks of which one, the `victim`, dies, freezes, leaves or is late, outside any protected loop.

#include <sys/resource.h>

#include <csignal>
#include <ctime>
#include <deque>
#include <fstream>
#include <functional>
#include <random>

#include "trial.hpp"

namespace {

using namespace standfast;
using namespace program;

void fail(Job& job, const std::string& how) {
  if (how == "fork" && ::fork() == 0) ::pause();  // The child keeps every descriptor open.
  if (how == "kill" || how == "fork") die();
  if (how == "freeze") static_cast<void>(std::raise(SIGSTOP));
  if (how == "crash") static_cast<void>(std::raise(SIGSEGV));
  if (how == "throw") throw std::runtime_error("no data");
  if (how == "exit") std::_Exit(3);
  if (how == "fail") job.leave("ran out of data");
}

/// The victim fails where the others run a collective.
void lose(Job& job, const Arguments& arguments) {
  Group& world = job.world();
  Trial trial(world, kind_of(arguments), arguments.number("count", 0));
  world.barrier().value();
  if (world.rank() == arguments.number("victim")) {
    fail(job, arguments.text("how"));
    return;
  }
  report(world.rank(), "first", world.run(trial.call()));
  report(world.rank(), "next", world.barrier());
  trial.require_input_untouched();
}

/// Mixed collectives, up to three in flight, until one fails.
void stream(Group& world, int seed) {
  constexpr std::array<std::size_t, 6> kCounts{1, 7, 1024, 1025, 20'000, 200'000};
  std::mt19937 random(seed);
  world.barrier().value();
  report(world.rank(), "running");
  for (int salt = 0;;) {
    std::deque<Trial> trials;
    std::vector<Work> works;
    for (auto left = 1 + (random() % 3); left > 0; --left) {
      const auto kind = kCollectives.at(random() % kCollectives.size());
      const std::size_t count = kCounts.at(random() % (2 + (seed % (kCounts.size() - 1))));
      const auto place = random() % 4 == 0 ? Trial::Place::in : Trial::Place::apart;
      works.push_back(world.start(trials.emplace_back(world, kind, count, ++salt, place).call()));
    }
    for (std::size_t i = 0; i < works.size(); ++i) {
      if (const Status outcome = works[i].wait(); !outcome.ok()) {
        report(world.rank(), "first", outcome);
        require(!works.back().wait().ok(), "nothing succeeds after a failure");
        return;
      }
      trials[i].require_right();
    }
  }
}

Options options_of(const Arguments& arguments) {
  const int ms = arguments.number("timeout_ms");
  return ms < 0 ? Options{} : Options{.timeout = std::chrono::milliseconds(ms)};
}

/// The victim comes only once the gate is open.
void late(Group& world, const Arguments& arguments) {
  world.barrier({.timeout = std::chrono::minutes(10)}).value();
  if (world.rank() == arguments.number("victim")) await_gate("come");
  report(world.rank(), "first", world.barrier(options_of(arguments)));
}

/// Rank 0 waits in a barrier. Until the gate is open, rank 1 is in its own code, rank 2 waits for
/// it in another group, and rank 3 waits for a message that rank 0 sends after the barrier.
void scattered(Group& world, const Arguments& arguments) {
  const int rank = world.rank();
  std::optional<Group> pair;
  if (rank == 1 || rank == 2) pair = world.subgroup(std::array{1, 2}, "pair").value();
  std::array<float, 5> data{};
  world.allreduce(data, Op::sum, {.label = "loss"}).value();
  std::optional<Work> errand;
  if (rank == 2) errand = pair->async().broadcast(data, 0);
  if (rank == 3) errand = world.start_recv(data, {.source = 0, .tag = 7});
  report(rank, "placed");
  await_gate(rank == 0 ? "start" : "come");
  if (rank == 1) errand = pair->async().broadcast(data, 0);
  report(rank, "first", world.barrier(options_of(arguments)));
  if (rank == 0) errand = world.start_send(data, 3, 7);
  report(rank, "errand", errand->wait());
}

/// The victim computes for a while. The others tell what their wait for it has cost.
void busy(Group& world, const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  world.barrier().value();
  const std::clock_t before = std::clock();
  const auto until = Clock::now() + std::chrono::milliseconds(arguments.number("ms"));
  while (world.rank() == arguments.number("victim") && Clock::now() < until) {
  }
  if (world.rank() % 2 == 0) {
    world.barrier().value();
  } else {
    const Work work = world.async().barrier();
    while (!work.test()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    work.wait().value();
  }
  report(world.rank(), "cpu_ms", (std::clock() - before) * 1000 / CLOCKS_PER_SEC);
}

/// One thread waits for the frozen rank 1, and another leaves the job.
void give_up(Job& job) {
  job.world().barrier().value();
  if (job.world().rank() == 1) {
    fail(job, "freeze");
    return;
  }
  const Work work = job.world().async().barrier();
  std::thread waiter([&] { report(0, "first", work.wait()); });
  await_gate("leave");
  job.leave();
  waiter.join();
}

/// If the victim has joined, it starts a barrier before the others, and so asks for a thread.
void lead(Group& world, int victim) {
  std::optional<Work> work;
  if (world.rank() == victim) {
    work = world.async().barrier();
    open_gate("tried");
  }
  await_gate("tried");
  report(world.rank(), "first", work ? work->wait() : world.barrier());
}

/// Leaves this process only `room` more bytes of address space.
void starve(std::size_t room) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t most = (pages * ::getpagesize()) + room;
  const rlimit limit{most, most};
  require(::setrlimit(RLIMIT_AS, &limit) == 0, "the limit is set");
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const int started_as = std::stoi(std::getenv("RANK"));
  if (arguments.text("mode") == "starved" && started_as == arguments.number("victim")) {
    starve(arguments.number("room_kib") * 1024UL);
  }
  Result<Job> joined = init();
  if (!joined.ok()) {
    report(started_as, "init", Status(joined.error()));
    open_gate("tried");
    await_gate("exit");
    return 1;
  }
  Job& job = joined.value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"meet", [&] { report(world.rank(), "first", world.barrier()); }},
      {"starved", [&] { lead(world, arguments.number("victim")); }},
      {"lose", [&] { lose(job, arguments); }},
      {"stream", [&] { stream(world, arguments.number("seed")); }},
      {"late", [&] { late(world, arguments); }},
      {"scattered", [&] { scattered(world, arguments); }},
      {"busy", [&] { busy(world, arguments); }},
      {"give_up", [&] { give_up(job); }},
  };
  modes.at(arguments.text("mode"))();
  if (world.rank() == arguments.number("victim")) return arguments.number("status", 0);
  if (arguments.number("linger", 0) == 1) await_gate("exit");
}
