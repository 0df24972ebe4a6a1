#include "cli/bench/rank.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <vector>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "cli/bench/machine.hpp"
#include "cli/bench/report.hpp"

namespace standfast::cli::bench {
namespace {

/// A job's first collectives are recorded, for replacements to replay. Those that a program spends
/// its time in are not, so the benchmark begins once the record is full. Peers get the same start.
Status pass_set_up(Communicator& world) {
  std::vector<float> zeros(limits::kMiB / sizeof(float));
  for (std::size_t bytes = 0; bytes <= limits::kRecordBytes; bytes += limits::kMiB) {
    SF_TRY(combine(world, zeros, Op::sum));
  }
  return {};
}

Result<Row> run_trial(Communicator& world, const Trial& trial, const Pages& inputs,
                      const Pages& outputs) {
  const auto measure_from = [&](const Pages& source) {
    Workload workload(trial.what, world.rank(), world.size(), source.bytes(), outputs.bytes());
    return measure(world, workload, trial.repeats);
  };
  const Result<Measurement> out_of_place = measure_from(inputs);
  SF_TRY(out_of_place);
  const Result<Measurement> in_place = measure_from(outputs);
  SF_TRY(in_place);
  return Row{trial.what, out_of_place.value(), in_place.value()};
}

}  // namespace

Result<int> run_rank(Communicator& world, const Flags& flags, const Plan& plan) {
  const auto say = [&](const std::string& text) {
    if (world.rank() != 0) return;
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  };
  bind_to_core(world.rank(), world.size());
  const Result<Pages> inputs = Pages::map(plan.room, flags.huge_pages);
  SF_TRY(inputs);
  const Result<Pages> outputs = Pages::map(plan.room, flags.huge_pages);
  SF_TRY(outputs);
  SF_TRY(pass_set_up(world));

  const Setting setting{plan.trials.front().what.shape.name, world.name(), world.size(), is_bound(),
                        flags.huge_pages};
  if (!flags.json) say(table_head(setting));
  std::vector<Row> rows;
  for (const Trial& trial : plan.trials) {
    const Result<Row> row = run_trial(world, trial, inputs.value(), outputs.value());
    SF_TRY(row);
    rows.push_back(row.value());
    if (!flags.json) say(table_row(setting, rows.back()));
  }
  say(flags.json ? json_report(setting, rows) : table_foot(setting, rows));
  SF_TRY(barrier(world));  // A launcher may end all ranks when one fails, and cut the report short.

  const std::int64_t wrong = count_wrong(rows);
  if (wrong == 0) return 0;
  if (world.rank() == 0) fmt::print(stderr, "standfast: {} elements were wrong\n", wrong);
  return 1;
}

}  // namespace standfast::cli::bench
