// What a rank costs besides time, for footprint.py under `standfast run`.
//
//     footprint_job LOG SECONDS BYTES...
//
// Each rank notes:
// memory/set-up      its peak of resident bytes while the job's first collectives are recorded
// memory/BYTES       the same beyond its two buffers, in allreduces of this size
// allocations/BYTES  those of all its threads, for one steady allreduce
// idle               its share of a core while it sleeps for SECONDS outside the library
// waiting            the same while it waits in a barrier for rank 0, which sleeps

#include <ctime>
#include <standfast/job.hpp>

#include "counting_malloc.hpp"
#include "sums.hpp"

namespace {

using standfast::Group;
using sums::Floats;

constexpr std::size_t kSteadyElements = std::size_t{16} << 20;  // In all the calls of one size.
constexpr std::size_t kFewestCalls = 2;
constexpr std::size_t kMostCalls = 1000;

void reset_peak_memory() {
  std::ofstream control("/proc/self/clear_refs");
  trial::require((control << '5').flush().good(), "cannot reset the peak of memory");
}

/// The mean of a call.
double count_allocations(Group& world, Floats input, Floats output) {
  static unsigned turn = 0;
  const std::size_t calls = std::clamp(kSteadyElements / input.size(), kFewestCalls, kMostCalls);
  std::uint64_t allocations = 0;
  for (std::size_t call = 0; call < calls; ++call) {
    sums::write(world, input, ++turn);
    const std::uint64_t before = counting::allocations;
    world.allreduce(input, output, standfast::Op::sum).value();
    allocations += counting::allocations - before;
    sums::check(world, output, turn);
  }
  return static_cast<double>(allocations) / static_cast<double>(calls);
}

/// Of all the process's threads.
template <typename Pause>
double share_of_a_core(const Pause& pause) {
  const double began = trial::now();
  const std::clock_t before = std::clock();
  pause();
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / (trial::now() - began);
}

}  // namespace

int main(int count, char** command) {
  trial::require(count >= 4, "usage: footprint_job LOG SECONDS BYTES...");
  const trial::Log log(command[1]);
  const standfast::Seconds pause(std::stod(command[2]));
  const auto counts = sums::read_counts({command + 3, command + count});
  trial::require(std::ranges::min(counts) > 0, "a size is at least 4 bytes");

  const std::uint64_t at_start = counting::allocations;
  standfast::Job job = standfast::init().value();
  trial::require(counting::allocations > at_start, "the library's allocations are not counted");
  Group& world = job.world();
  sums::pass_set_up(world);
  log.note("memory/set-up", trial::bytes_of("VmHWM"));

  const Floats inputs = sums::allocate(std::ranges::max(counts));
  const Floats outputs = sums::allocate(inputs.size());
  const auto buffers = static_cast<double>(2 * inputs.size_bytes());
  for (const std::size_t each : counts) {
    const std::string size = std::to_string(each * sizeof(float));
    const auto run = [&] {
      return count_allocations(world, inputs.first(each), outputs.first(each));
    };
    reset_peak_memory();
    run();  // The first calls of a size are not steady.
    log.note("allocations/" + size, run());
    log.note("memory/" + size, trial::bytes_of("VmHWM") - buffers);
  }

  const auto sleep = [&] { std::this_thread::sleep_for(pause); };
  const auto meet = [&] { world.barrier().value(); };
  meet();
  log.note("idle", share_of_a_core(sleep));
  meet();
  if (world.rank() == 0) {
    sleep();
    meet();
  } else {
    log.note("waiting", share_of_a_core(meet));
  }
  log.note("right", 1);
}
