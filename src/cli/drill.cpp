#include "cli/drill.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "base/try.hpp"
#include "cli/drill/conductor.hpp"
#include "cli/refuse.hpp"
#include "cli/run.hpp"
#include "cli/run_flags.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

constexpr std::size_t kMostFaults = 1000;
constexpr std::size_t kMostRounds = 1'000'000;

struct Flags {
  RunFlags run{.command = "drill"};
  std::string seed;
  std::string faults;
  std::string rounds;
  std::string logs;
  std::vector<std::string> ignored;
};

/// The flags of `run` that a drill does not take, and why.
constexpr const char* kOneHost = "it runs on this host alone";
constexpr std::array<std::pair<const char*, const char*>, 16> kRefused{{
    {"--node-rank", kOneHost},
    {"--rdzv-endpoint", kOneHost},
    {"--standby", kOneHost},
    {"--ranks", kOneHost},
    {"--join-timeout", kOneHost},
    {"--rejoin-timeout", kOneHost},
    {"--interface", kOneHost},
    {"--local-addr", kOneHost},
    {"--key-file", kOneHost},
    {"--tls-cert", kOneHost},
    {"--tls-key", kOneHost},
    {"--tls-ca", kOneHost},
    {"--encrypt", kOneHost},
    {"--adopt", "it starts its own ranks"},
    {"--min-ranks", "a job that shrinks ends with other bits"},
    {"--events", "--logs DIR keeps the events of each run"},
}};

void define_flags(CLI::App& command, Flags& flags) {
  const auto value = [&](const char* name, std::string& into, const char* type, const char* help) {
    command.add_option(name, into, help)->type_name(type)->take_last()->check(is_given);
  };
  value("--seed", flags.seed, "N", "Draw the same faults as the drill that printed it [any]");
  value("--faults", flags.faults, "N", "Faults in each round [5]");
  value("--rounds", flags.rounds, "N", "Runs with faults [1]");
  command.add_option("--ignore", flags.ignored, "Do not compare this piece, or what is in it")
      ->type_name("NAME")
      ->allow_extra_args(false);
  value("--logs", flags.logs, "DIR", "Keep each run's output and events here");

  define_run_flags(command, flags.run);
  // Their variables may be set for the sake of real jobs.
  for (const auto& [name, reason] : kRefused) command.get_option(name)->envname("")->group("");
  for (const char* name : {"--nnodes", "--rdzv-id"})
    command.get_option(name)->envname("")->group("");
  command.get_option("--inject")->description("Make this fault, in place of drawn ones");
  command.get_option("--checkpoint-dir")
      ->description("Give each run checkpoints, in a new folder; DIR is not touched");
  command.footer(
      "After the flags come the program (a .py file or any executable) and its arguments.\n"
      "It runs twice clean and then with faults, so give it few steps.\n"
      "Exit status: 0 all the same, 1 a difference, 2 bad usage, 3 not deterministic,\n"
      "4 a run failed, 5 no protected loop, 6 no fault struck.");
}

Status check_one_host(const CLI::App& command, const RunFlags& flags) {
  for (const auto& [name, reason] : kRefused) {
    if (command.count(name) > 0)
      return refuse(fmt::format("drill does not take {}: {}", name, reason));
  }
  if (flags.hosts.empty() || flags.hosts == "1" || flags.hosts == "1:1") return {};
  return refuse(fmt::format("drill does not take --nnodes {}: {}", flags.hosts, kOneHost));
}

Status read_faults(const Flags& flags, drill::Plan& plan) {
  if (!plan.options.injections.empty()) {
    if (flags.seed.empty() && flags.faults.empty()) return {};
    return refuse("--inject chooses the faults by hand, which rules out --seed and --faults");
  }
  if (plan.options.ranks() == 1)
    return refuse("drill needs -n 2 or more: a lone rank has no other to be repaired from");
  if (plan.options.max_restarts == 0) return refuse("with --max-restarts 0 no fault is survived");
  constexpr int kHexadecimal = 16;
  plan.seed = std::stoull(os::random_name().substr(0, 5), nullptr, kHexadecimal);
  SF_TRY(read_whole<std::uint64_t>("--seed", flags.seed, 0, INT64_MAX, plan.seed));
  return read_whole<std::size_t>("--faults", flags.faults, 1, kMostFaults, plan.faults);
}

}  // namespace

Action define_drill(CLI::App& command) {
  const auto flags = std::make_shared<Flags>();
  define_flags(command, *flags);
  return [flags, &command]() -> Result<int> {
    SF_TRY(check_one_host(command, flags->run));
    const Result<agent::Options> options = interpret(flags->run, command.remaining());
    SF_TRY(options);
    drill::Plan plan{.options = options.value(), .ignored = flags->ignored, .logs = flags->logs};
    SF_TRY(read_whole<std::size_t>("--rounds", flags->rounds, 1, kMostRounds, plan.rounds));
    SF_TRY(read_faults(*flags, plan));
    return drill::conduct(plan);
  };
}

}  // namespace standfast::cli
