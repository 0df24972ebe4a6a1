#include "cli/drill/runner.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "agent/guardian.hpp"
#include "base/try.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"
#include "os/system.hpp"

namespace standfast::cli::drill {
namespace {

namespace fs = std::filesystem;

Error cannot(std::string_view action, const fs::path& path, const std::error_code& problem) {
  return {ErrorKind::system,
          fmt::format("cannot {} '{}': {}", action, path.string(), problem.message())};
}

Status make_folder(const fs::path& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  return problem ? cannot("make the folder", path, problem) : Status();
}

/// Does what `standfast run` does. Why it could not begin goes to the file `refusal`.
[[noreturn]] void be_job(const agent::Options& options, int drill, const os::Fd& output,
                         const fs::path& refusal) {
  os::signal_when_orphaned(SIGKILL);
  if (::getppid() != drill) ::_exit(1);
  // Only the first run would find anything there.
  const os::Fd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(output.get(), STDOUT_FILENO);
  ::dup2(output.get(), STDERR_FILENO);
  const Result<int> status = agent::run_job(options);
  if (!status.ok()) std::ofstream(refusal) << status.error().message();
  ::_exit(status.ok() ? status.value() : 1);
}

/// Any signal ends the job as Ctrl-C does. SIGTERM would drain it.
os::Exit await(int job, const os::Fd& signals, std::optional<int>& heard) {
  for (;;) {
    os::await_readable(signals, kForever);
    while (const std::optional<os::Signal> signal = os::take_signal(signals)) {
      if (signal->number == SIGCHLD) continue;
      heard = heard.value_or(signal->number);
      ::kill(job, SIGINT);
      ::kill(job, SIGCONT);
    }
    while (const std::optional<os::Reaped> child = os::reap()) {
      if (child->pid == job) return child->exit;
    }
  }
}

void read_events(const std::string& path, Run& run) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const auto fields = nlohmann::json::parse(line, nullptr, false);
    if (!fields.is_object()) continue;
    const std::string event = fields.value("event", "");
    if (event == "injected") run.struck.push_back(fields.value("fault", ""));
    if (event == "fault") ++run.losses;
    if (event == "reported") run.reported = true;
    if (event == "exit" && !run.failure.empty()) run.failure = fields.value("reason", run.failure);
  }
}

}  // namespace

Runner::~Runner() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

Status Runner::open(const std::string& logs) {
  os::fill_standard_streams();
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  Result<os::Fd> signals = os::catch_signals();
  SF_TRY(signals);
  signals_ = std::move(signals).value();

  // Absolute, since a program may change its working folder.
  std::error_code ignored;
  const fs::path parent = fs::absolute(os::variable("TMPDIR").value_or("/tmp"), ignored);
  std::string name = parent / "standfast-drill-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr)
    return os::failure("make a folder in '" + parent.string() + "'");
  folder_ = name;
  logs_ = logs.empty() ? folder_ : fs::path(logs);
  return make_folder(logs_);
}

Result<Run> Runner::run(agent::Options options, const std::string& name, Catalogue& catalogue) {
  const fs::path own = folder_ / name;
  SF_TRY(make_folder(own / "checksums"));
  os::set_variable(rank::kDrillVariable, own / "checksums");
  if (!options.routine.checkpoint_dir.empty()) options.routine.checkpoint_dir = own / "checkpoints";
  options.events_file = logs_ / (name + ".jsonl");

  Run run{.output = logs_ / (name + ".log")};
  const os::Fd output(
      ::open(run.output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
  if (!output.valid()) return os::failure("write to '" + run.output.string() + "'");
  const Duration start = os::monotonic_time();
  const int drill = ::getpid();
  const int job = ::fork();
  if (job < 0) return os::failure("start a job");
  if (job == 0) be_job(options, drill, output, own / "refusal");
  const os::Exit exit = await(job, signals_, run.signal);
  if (run.signal) return run;
  run.time = os::monotonic_time() - start;

  if (std::string refusal; std::getline(std::ifstream(own / "refusal"), refusal, '\0'))
    return Error(ErrorKind::invalid_argument, refusal);
  if (exit.status() != 0) run.failure = "the job " + exit.describe();
  read_events(options.events_file, run);
  Result<Trace> trace = read_trace(own / "checksums", options.ranks(), catalogue);
  SF_TRY(trace);
  run.trace = std::move(trace).value();
  std::error_code ignored;
  fs::remove_all(own, ignored);
  return run;
}

Result<fs::path> Runner::keep_output(const Run& run) const {
  if (logs_ != folder_) return run.output;
  const fs::path kept = folder_.string() + ".log";
  std::error_code problem;
  // It leaves a folder that only its owner could read.
  fs::permissions(run.output, fs::perms::owner_read | fs::perms::owner_write, problem);
  if (!problem) fs::rename(run.output, kept, problem);
  if (problem) return cannot("keep the output as", kept, problem);
  return kept;
}

}  // namespace standfast::cli::drill
