// Times allreduces of round and of awkward shapes in turn, for trend.py under `standfast run`.
//
//     trend_job SECONDS BYTES...
//
// Each size takes about SECONDS. Rank 0 prints `result BYTES/SHAPE NANOSECONDS`: the median over
// turns of the slowest rank's time for one call.

#include <array>
#include <standfast/job.hpp>

#include "sums.hpp"

namespace {

using standfast::Group;
using standfast::Op;
using sums::Floats;

/// In elements.
struct Shape {
  const char* name;
  std::size_t more;
  std::size_t input_offset;
  std::size_t output_offset;
};

constexpr std::array<Shape, 3> kShapes{
    {{"even", 0, 0, 0}, {"odd", 1, 0, 0}, {"unaligned", 0, 1, 3}}};
constexpr std::size_t kLine = 16;     // Elements of a cache line, which is room for any shape.
constexpr std::size_t kBatch = 4096;  // Small calls are timed together, up to so many elements.
constexpr std::size_t kBatchCalls = 64;
constexpr std::size_t kFewestTurns = 5;

class Turns {
 public:
  Turns(Group& world, std::size_t largest)
      : world_(world),
        inputs_(sums::allocate(largest + 2 * kBatch)),
        outputs_(sums::allocate(largest + 2 * kBatch)) {}

  void measure(std::size_t count, double seconds) {
    for (const Shape& shape : kShapes) time(shape, count);
    std::array<std::vector<double>, kShapes.size()> times;
    const double end = trial::now() + seconds;
    for (std::size_t round = 0; round < kFewestTurns || all_before(end); ++round) {
      for (std::size_t step = 0; step < kShapes.size(); ++step) {
        const std::size_t which = (round + step) % kShapes.size();
        times[which].push_back(time(kShapes[which], count));
      }
    }
    for (std::size_t which = 0; which < kShapes.size(); ++which) {
      world_.allreduce(times[which], Op::max).value();
      const std::string name = std::to_string(count * sizeof(float)) + "/" + kShapes[which].name;
      if (world_.rank() == 0) trial::print_result(name, trial::median(times[which]));
    }
  }

 private:
  bool all_before(double end) {
    double latest = trial::now() - end;
    world_.allreduce(std::span(&latest, 1), Op::max).value();
    return latest < 0;
  }

  double time(const Shape& shape, std::size_t count) {
    const std::size_t calls = std::clamp<std::size_t>(kBatch / count, 1, kBatchCalls);
    const std::size_t stride = (count / kLine + 2) * kLine;
    const auto input = [&](std::size_t call) {
      return inputs_.subspan(call * stride + shape.input_offset, count + shape.more);
    };
    const auto output = [&](std::size_t call) {
      return outputs_.subspan(call * stride + shape.output_offset, count + shape.more);
    };
    ++turn_;
    for (unsigned call = 0; call < calls; ++call) sums::write(world_, input(call), turn_ + call);
    world_.barrier().value();
    world_.barrier().value();  // Ranks leave the first far apart if one fell asleep in it.
    const double began = trial::now();
    for (unsigned call = 0; call < calls; ++call)
      world_.allreduce(input(call), output(call), Op::sum).value();
    const double seconds = trial::now() - began;
    world_.barrier().value();  // Checking must not take the core of a rank that is still timed.
    for (unsigned call = 0; call < calls; ++call) sums::check(world_, output(call), turn_ + call);
    return seconds / static_cast<double>(calls);
  }

  Group& world_;
  Floats inputs_;
  Floats outputs_;
  unsigned turn_ = 0;
};

}  // namespace

int main(int count, char** command) {
  trial::require(count >= 3, "usage: trend_job SECONDS BYTES...");
  const auto counts = sums::read_counts({command + 2, command + count});
  trial::require(std::ranges::min(counts) > 0, "a size is at least 4 bytes");
  standfast::Job job = standfast::init().value();
  Group& world = job.world();
  if (world.size() <= trial::core_count()) trial::take_core(world.rank());
  sums::pass_set_up(world);
  Turns turns(world, std::ranges::max(counts));
  for (const std::size_t each : counts) turns.measure(each, std::stod(command[1]));
}
