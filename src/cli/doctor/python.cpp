#include <fcntl.h>

#include <csignal>
#include <sstream>
#include <utility>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "cli/doctor/checks.hpp"
#include "os/lines.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace standfast::cli::doctor {
namespace {

constexpr Duration kPatience = std::chrono::seconds(20);
constexpr std::pair kOldestTorch{2, 10};

// It imports neither package. Its line has a mark, since a site's hooks may print too.
constexpr std::string_view kMark = "found ";
constexpr const char* kProbe = R"(
import importlib.metadata, importlib.util, platform
try:
    torch = importlib.metadata.version("torch")
except importlib.metadata.PackageNotFoundError:
    torch = "none"
own = importlib.util.find_spec("standfast")
print("\nfound", platform.python_version(), torch, int(bool(own and own.origin)), flush=True)
)";

struct Interpreter {
  std::string version;
  std::string torch;
  bool has_standfast = false;
};

Result<Interpreter> hear(os::Fd pipe) {
  const os::Fd watched = pipe.duplicate();
  os::LineReader lines(std::move(pipe), limits::kCauseBytes);
  const Duration deadline = os::monotonic_time() + kPatience;
  while (!lines.ended()) {
    const Duration left = deadline - os::monotonic_time();
    if (left <= Duration::zero() || !os::await_readable(watched, left))
      return Error(ErrorKind::timeout, "it gave no answer within " + name_duration(kPatience));
    lines.fill();
    while (const std::optional<Result<std::string>> line = lines.next()) {
      if (!line->ok() || !line->value().starts_with(kMark)) continue;
      std::istringstream words(line->value().substr(kMark.size()));
      if (Interpreter found; words >> found.version >> found.torch >> found.has_standfast)
        return found;
    }
  }
  return Error(ErrorKind::system, "it does not answer as a Python would");
}

Result<Interpreter> ask(const std::string& python) {
  const auto program = os::find_program(python);
  SF_TRY(program);
  Result<os::Pipe> pipe = os::make_pipe();
  SF_TRY(pipe);
  const os::Fd nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  const Result<int> pid = os::spawn({.program = program.value(),
                                     .arguments = {python, "-c", kProbe},
                                     .environment = os::own_environment(),
                                     .in = nothing.get(),
                                     .out = pipe.value().writer.get(),
                                     .err = nothing.get()});
  SF_TRY(pid);
  const os::ProcessHandle process(pid.value());
  pipe.value().writer = os::Fd();
  Result<Interpreter> found = hear(std::move(pipe.value().reader));
  process.signal(SIGKILL);
  os::wait_for(pid.value());
  return found;
}

Finding check_torch(const std::string& version) {
  const std::string advice = "For the PyTorch backend, run `pip install 'torch>=2.10'` there.";
  if (version == "none") return {"PyTorch", State::absent, "not installed", advice};
  std::istringstream digits(version);
  std::pair<int, int> number;
  char dot = 0;
  if (digits >> number.first >> dot >> number.second && number < kOldestTorch)
    return {"PyTorch", State::warning, version + " is too old", advice};
  return {"PyTorch", State::ok, version};
}

}  // namespace

Findings check_python() {
  const std::optional<std::string> python = os::variable("STANDFAST_PYTHON");
  if (!python) {
    return {{"Python", State::absent, "STANDFAST_PYTHON is not set: a .py file runs under python3",
             "Set it, or use the `standfast` command that pip installs."}};
  }
  const Result<Interpreter> found = ask(*python);
  if (!found.ok()) {
    return {{"Python", State::warning, *python + ": " + found.error().message(),
             "Set STANDFAST_PYTHON to the interpreter that is to run .py files."}};
  }
  Finding own{"Python", State::ok, found.value().version + ", at " + *python};
  if (!found.value().has_standfast) {
    own = {own.name, State::warning, own.detail + ", has no package standfast",
           "Install Standfast with that interpreter's pip."};
  }
  return {own, check_torch(found.value().torch)};
}

}  // namespace standfast::cli::doctor
