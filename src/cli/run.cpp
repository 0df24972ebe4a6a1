#include "cli/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <string>
#include <vector>

#include "agent/guardian.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

/// The flags as they were typed.
struct Typed {
  agent::Options options;
  std::string ranks = "1";
  std::string hosts = "1";
  std::string host_number = "0";
  std::string transport = "auto";
  std::string spares;
  std::string max_restarts;
  std::string port = "0";
  std::string heartbeat_timeout = "3s";
  std::string timeout = "10m";
  std::vector<std::string> injections;
  std::string ignored;
};

Error refuse(std::string reason) { return {ErrorKind::invalid_argument, std::move(reason)}; }

/// "--max-restarts,--max_restarts".
std::string spellings(const std::string& name) {
  std::string other = name;
  std::ranges::replace(other, '-', '_');
  return "--" + name + (other == name ? "" : ",--" + other);
}

/// Lets STANDFAST_<NAME> stand in for a flag, or else torchrun's PET_<NAME>.
CLI::Option* with_variable(CLI::Option* option) {
  std::string name = option->get_lnames().front();
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c == '-' ? '_' : static_cast<char>(c - 'a' + 'A'); });
  const bool theirs =
      !os::variable(("STANDFAST_" + name).c_str()) && os::variable(("PET_" + name).c_str());
  return option->envname((theirs ? "PET_" : "STANDFAST_") + name);
}

Result<std::size_t> whole(const char* flag, const std::string& text, std::size_t least,
                          std::size_t most) {
  const std::string trimmed = CLI::detail::trim_copy(text);
  std::size_t value = 0;
  const auto [end, problem] =
      std::from_chars(trimmed.data(), trimmed.data() + trimmed.size(), value);
  if (problem == std::errc{} && *end == '\0' && value >= least && value <= most) return value;
  return refuse(
      fmt::format("{} takes a whole number from {} to {}, not '{}'", flag, least, most, text));
}

Status read_time(const char* flag, const std::string& text, Duration least, Duration& time) {
  const Result<Duration> parsed = parse_duration(text);
  if (!parsed.ok()) return refuse(fmt::format("{}: {}", flag, parsed.error().message()));
  if (parsed.value() < least)
    return refuse(fmt::format("{} is at least {}", flag, name_duration(least)));
  time = parsed.value();
  return {};
}

Status read_counts(const Typed& typed, agent::Options& options) {
  const bool every_core = typed.ranks == "auto" || typed.ranks == "cpu";
  const auto ranks =
      whole("--nproc-per-node", every_core ? std::to_string(os::core_count()) : typed.ranks, 1,
            limits::kRanks);
  SF_TRY(ranks);
  options.ranks = ranks.value();
  const auto port = whole("--master-port", typed.port, 0, UINT16_MAX);
  SF_TRY(port);
  options.master_port = static_cast<int>(port.value());
  if (!typed.spares.empty()) {
    const auto spares = whole("--spares", typed.spares, 0, limits::kSpares);
    SF_TRY(spares);
    options.spares = spares.value();
  }
  if (!typed.max_restarts.empty()) {
    const auto restarts = whole("--max-restarts", typed.max_restarts, 0, INT32_MAX - 1);
    SF_TRY(restarts);
    options.max_restarts = static_cast<int>(restarts.value());
  }
  return {};
}

Result<agent::Options> interpret(const Typed& typed, std::vector<std::string> rest) {
  if (!rest.empty() && rest.front() == "--") {
    rest.erase(rest.begin());
  } else if (!rest.empty() && rest.front().starts_with('-')) {
    return refuse(fmt::format("run has no flag {}; see `standfast run --help`", rest.front()));
  }
  if (rest.empty()) return refuse("run needs a program, as in `standfast run -n 4 train.py`");
  if (typed.options.module && typed.options.no_python)
    return refuse("-m and --no-python rule each other out");
  if ((typed.hosts != "1" && typed.hosts != "1:1") || typed.host_number != "0") {
    return refuse("a job runs on one host: --nnodes must be 1, and --node-rank 0");
  }
  if (typed.transport != "auto" && typed.transport != "shm") {
    return refuse(fmt::format("--transport is auto or shm, not '{}'", typed.transport));
  }
  agent::Options options = typed.options;
  options.command = std::move(rest);
  SF_TRY(read_counts(typed, options));
  SF_TRY(read_time("--heartbeat-timeout", typed.heartbeat_timeout, std::chrono::milliseconds(100),
                   options.heartbeat_timeout));
  SF_TRY(read_time("--timeout", typed.timeout, std::chrono::milliseconds(1), options.timeout));
  for (const std::string& text : typed.injections) {
    const auto injection = agent::parse_injection(text, options.ranks);
    SF_TRY(injection);
    options.injections.push_back(injection.value());
  }
  return options;
}

}  // namespace

Action define_run(CLI::App& command) {
  const auto typed = std::make_shared<Typed>();
  const auto value = [&](const std::string& names, std::string& into, const char* type,
                         const char* help) {
    return with_variable(command.add_option(names, into, help))->type_name(type)->take_last();
  };
  command.prefix_command();
  // CLI11 ends a subcommand at "--" unless a positional is still to come, so this one never does.
  command.validate_positionals()
      ->add_option("PROGRAM")
      ->check([](const std::string&) { return std::string("it is taken with its arguments"); })
      ->group("");
  command.footer(
      "After the flags come the program (a .py file or any executable) and its arguments.");
  value("-n," + spellings("nproc-per-node"), typed->ranks, "N",
        "Ranks, or auto for one a core [1]");
  with_variable(
      command.add_flag("-m,--module", typed->options.module, "The program is a Python module"));
  value("--spares", typed->spares, "K", "Warm spares [1, once the job protects state]");
  value(spellings("heartbeat-timeout"), typed->heartbeat_timeout, "TIME",
        "A rank that is silent this long is frozen [3s]");
  value("--timeout", typed->timeout, "TIME", "How long to wait for a rank that is late [10m]");
  value(spellings("max-restarts"), typed->max_restarts, "N",
        "Give up after replacing this many ranks");
  with_variable(command.add_flag(spellings("fail-fast"), typed->options.fail_fast,
                                 "End the job at once when a rank is lost for good"));
  value("--events", typed->options.events_file, "FILE",
        "Write faults, decisions and repairs as JSON lines");
  with_variable(command.add_option("--inject", typed->injections,
                                   "Make a fault, such as kill:rank=2,step=40"))
      ->type_name("FAULT")
      ->allow_extra_args(false);
  value("--transport", typed->transport, "NAME", "auto or shm");

  const char* const torchrun = "As in torchrun";
  value("--nnodes", typed->hosts, "N", "1")->group(torchrun);
  value(spellings("node-rank"), typed->host_number, "N", "0")->group(torchrun);
  value(spellings("master-addr"), typed->options.master_address, "HOST", "MASTER_ADDR")
      ->group(torchrun);
  value(spellings("master-port"), typed->port, "PORT", "MASTER_PORT [a free one]")->group(torchrun);
  value(spellings("rdzv-id"), typed->options.run_id, "ID", "TORCHELASTIC_RUN_ID")->group(torchrun);
  value("--role", typed->options.role, "NAME", "ROLE_NAME")->group(torchrun);
  // These change nothing on one host. They are taken so that a torchrun command works as it is.
  for (const char* name : {"rdzv-backend", "rdzv-endpoint", "rdzv-conf", "local-addr",
                           "monitor-interval", "start-method"}) {
    value(spellings(name), typed->ignored, "", "")->group("");
  }
  command.add_flag("--standalone")->group("");
  with_variable(command.add_flag(spellings("no-python"), typed->options.no_python,
                                 "Run a .py file as an executable"))
      ->group(torchrun);

  return [typed, &command]() -> Result<int> {
    const Result<agent::Options> options = interpret(*typed, command.remaining());
    SF_TRY(options);
    return agent::run_job(options.value());
  };
}

}  // namespace standfast::cli
