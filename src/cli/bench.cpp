#include "cli/bench.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "agent/guardian.hpp"
#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/try.hpp"
#include "cli/bench/machine.hpp"
#include "cli/bench/rank.hpp"
#include "cli/refuse.hpp"
#include "cli/words.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"

namespace standfast::cli {
namespace {

using bench::Flags;
using bench::Plan;
using bench::Shape;

constexpr std::size_t kUsualRanks = 2;

void define_flags(CLI::App& command, Flags& flags) {
  const auto value = [&](const char* names, std::optional<std::string>& into, const char* type,
                         const char* help) {
    const auto keep = [&into](const std::string& text) { into = text; };
    command.add_option_function<std::string>(names, keep, help)->type_name(type)->take_last();
  };
  value("--ranks,--nproc-per-node,--nproc_per_node", flags.ranks, "N", "Ranks to start [2]");
  value("--transport", flags.transport, "NAME",
        "Between the ranks that it starts: auto, shm, tcp or fabric [auto]");
  value("-b,--minbytes", flags.min_bytes, "SIZE", "The first size, such as 8, 64K or 128MiB [8]");
  value("-e,--maxbytes", flags.max_bytes, "SIZE", "The largest size [32M]");
  value("-f,--stepfactor", flags.step_factor, "N", "Multiply each size by this [2]");
  value("-i,--stepbytes", flags.step_bytes, "SIZE", "Add this to each size instead");
  value("--sizes", flags.sizes, "LIST", "Just these sizes, such as 8,1K,16M");
  value("-n,--iters", flags.iterations, "N",
        "Timed iterations [1000 to 20 by size, or as fit in 0.2 s]");
  value("-w,--warmup_iters,--warmup-iters", flags.warm_up, "N",
        "Iterations before those [a tenth as many, at least 5]");
  value("-d,--datatype", flags.type, "TYPE",
        "int8 to uint64, half, bfloat16, float, double or all [float]");
  value("-o,--op", flags.op, "OP", "sum, prod, min, max, avg or all [sum]");
  value("-r,--root", flags.root, "RANK", "The root, of a collective that has one [0]");
  value("--peer", flags.peer, "FILE",
        "Measure another library, through this adapter and under its own launcher");
  command.add_flag("--huge-pages", flags.huge_pages, "Ask for huge pages for the buffers");
  command.add_flag("--json", flags.json, "Print one JSON object in place of the table");
  command.footer(
      "It starts its own ranks, unless it is one: `standfast run -n 4 standfast bench allreduce`.\n"
      "An iteration is one call, or up to 64 in a row of 8K or less, each with new inputs.\n"
      "Timing begins after the job's set-up collectives, which are recorded for replacements.\n"
      "The exit status is 1 if any result is wrong.");
}

Status check_fit(const Plan& plan, std::size_t ranks) {
  if (const int root = plan.trials.front().what.root; std::cmp_greater_equal(root, ranks)) {
    return refuse(fmt::format("--root is {}, but the last rank is {}", root, ranks - 1));
  }
  const std::size_t memory = bench::physical_memory();
  if (plan.room <= memory / 2 / ranks) return {};
  return refuse(fmt::format("two buffers of {} MiB for each rank do not fit in {} MiB of memory",
                            plan.room / limits::kMiB, memory / limits::kMiB));
}

/// Runs this very command as each rank of a job.
Result<int> launch(const Plan& plan, const std::string& transport) {
  SF_TRY(check_transport(transport));
  agent::Options options{.spares = 0, .name = "bench"};
  options.cluster.tcp_only = transport == "tcp";
  options.cluster.fabric = transport == "fabric";
  agent::Program& self = options.programs.emplace_back();
  self.ranks = plan.ranks.value_or(kUsualRanks);
  SF_TRY(check_fit(plan, self.ranks));
  std::ifstream words("/proc/self/cmdline");
  for (std::string word; std::getline(words, word, '\0');) self.words.push_back(word);
  std::error_code problem;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", problem);
  if (problem || self.words.empty()) {
    return Error(ErrorKind::system, "cannot find this program in /proc");
  }
  self.words.front() = program;
  return agent::run_job(options);
}

Result<int> bench_collective(const Shape& shape, const Flags& flags) {
  const Result<Plan> planned = bench::make_plan(shape, flags);
  SF_TRY(planned);
  const Plan& plan = planned.value();
  if (!flags.peer && !os::variable(rank::env::kAgent)) {
    const std::string usual = os::variable("STANDFAST_TRANSPORT").value_or("auto");
    return launch(plan, plain(flags.transport.value_or(usual)));
  }

  const auto world = flags.peer ? bench::join_peer(*flags.peer) : bench::join_standfast();
  SF_TRY(world);
  const auto ranks = static_cast<std::size_t>(world.value()->size());
  if (plan.ranks.value_or(ranks) != ranks) {
    return refuse(fmt::format("--ranks is {}, but the launcher started {}", *plan.ranks, ranks));
  }
  SF_TRY(check_fit(plan, ranks));
  return bench::run_rank(*world.value(), flags, plan);
}

Result<int> bench_cache_line(bool json) {
  const Result<Seconds> time = bench::probe_cache_line();
  SF_TRY(time);
  const double nanoseconds = time.value().count() * 1e9;
  if (json) {
    fmt::print("{{\"time_ns\": {:.1f}}}\n", nanoseconds);
  } else {
    fmt::print("A cache line takes {:.0f} ns from one core to another.\n", nanoseconds);
  }
  return 0;
}

}  // namespace

Action define_bench(CLI::App& command) {
  const auto flags = std::make_shared<Flags>();
  command.require_subcommand(0, 1);
  for (const Shape& shape : bench::kShapes) {
    const std::string help = fmt::format("Time and check {}, as nccl-tests does", shape.name);
    define_flags(*command.add_subcommand(std::string(shape.name), help), *flags);
  }
  CLI::App* cache_line =
      command.add_subcommand("cache-line", "Time a cache line's trip between two cores");
  cache_line->add_flag("--json", flags->json, "Print one JSON object");
  command.allow_extras();  // Set last, so that the benchmarks do not inherit it.

  return [=, &command]() -> Result<int> {
    if (const auto rest = command.remaining(); !rest.empty()) {
      return refuse(fmt::format("bench takes a collective or cache-line first, not '{}'", rest[0]));
    }
    for (const Shape& shape : bench::kShapes) {
      if (command.got_subcommand(std::string(shape.name))) return bench_collective(shape, *flags);
    }
    if (cache_line->parsed()) return bench_cache_line(flags->json);
    return refuse("bench needs a benchmark, as in `standfast bench allreduce`");
  };
}

}  // namespace standfast::cli
