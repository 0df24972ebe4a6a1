// The `standfast` command.

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <map>

#include "cli/bench.hpp"
#include "cli/ctl.hpp"
#include "cli/doctor.hpp"
#include "cli/drill.hpp"
#include "cli/report.hpp"
#include "cli/run.hpp"
#include "cli/status.hpp"
#include "cli/usage.hpp"
#include "launch/misspelt.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"

namespace {

constexpr int kBadUsage = 2;

int complain(const std::string& text) {
  fmt::print(stderr, "standfast: {}\n", text);
  return kBadUsage;
}

/// The doctor lists them itself, and whatever started a job has named them for its ranks.
void warn_of_variables(const CLI::App& command) {
  if (command.get_name() != "doctor" && !standfast::os::variable(standfast::rank::env::kAgent))
    standfast::launch::warn_of_misspelt();
}

}  // namespace

int main(int argc, char** argv) {
  using standfast::cli::Action;
  using standfast::cli::find_unknown_word;
  using standfast::cli::with_origin;
  CLI::App app("Runs jobs that outlive their parts.", "standfast");
  app.set_version_flag("--version", "standfast " STANDFAST_VERSION);
  app.require_subcommand(0, 1);
  app.ignore_case();

  std::map<CLI::App*, Action> actions;
  const auto add = [&](const char* name, const char* help, Action (*define)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name, help);
    actions[command] = define(*command);
  };
  add("run", "Start a program's ranks, watch them, and replace those that are lost",
      standfast::cli::define_run);
  add("drill", "Run a program clean and with faults, and compare its state",
      standfast::cli::define_drill);
  add("status", "Show a running job's ranks, hosts, step and faults",
      standfast::cli::define_status);
  add("why", "Show who waits for whom in a running job", standfast::cli::define_why);
  add("report", "Turn a job's events into a page and a trace", standfast::cli::define_report);
  add("ctl", "Pause, move, resize, save or end a running job", standfast::cli::define_ctl);
  add("bench", "Measure and check collectives", standfast::cli::define_bench);
  add("doctor", "Show what this machine has for a job, and what it lacks",
      standfast::cli::define_doctor);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& problem) {
    return complain(find_unknown_word(app).value_or(with_origin(app, problem.what())));
  }
  if (const auto unknown = find_unknown_word(app)) return complain(*unknown);
  if (app.get_subcommands().empty())
    return complain("no command was given; see `standfast --help`");
  CLI::App* command = app.get_subcommands().front();
  warn_of_variables(*command);
  const standfast::Result<int> status = actions.at(command)();
  return status.ok() ? status.value() : complain(with_origin(app, status.error().message()));
}
