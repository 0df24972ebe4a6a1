#include "agent/command.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/try.hpp"
#include "os/connection.hpp"
#include "os/procfs.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"

namespace standfast::agent {
namespace {

namespace env = rank::env;

bool is_python(const std::filesystem::path& program) {
  return program.filename().string().starts_with("python");
}

/// Finds the script or -m in `python [-u] ...`. Other options of Python's give 0.
std::size_t find_script(const std::vector<std::string>& words) {
  if (!is_python(words.front())) return 0;
  const std::size_t at = words.size() > 1 && words[1] == "-u" ? 2 : 1;
  if (at >= words.size()) return 0;
  return !words[at].starts_with('-') || (words[at] == "-m" && at + 1 < words.size()) ? at : 0;
}

Status check_script(const os::Launch& launch, std::size_t at) {
  const std::string& script = launch.arguments[at];
  if (script != "-m") {
    std::error_code ignored;
    if (std::filesystem::exists(script, ignored)) return {};
    return Error(ErrorKind::invalid_argument, "cannot run '" + script + "': no such file");
  }
  // Only the top package is looked for: finding what is inside it would import it.
  const std::string& module = launch.arguments[at + 1];
  os::Launch probe = launch;
  probe.arguments = {launch.arguments.front(), "-c",
                     "import sys, importlib.util as u; sys.exit(not u.find_spec(sys.argv[1]))",
                     module.substr(0, module.find('.', 1))};
  const Result<int> pid = os::spawn(probe);
  SF_TRY(pid);
  if (os::wait_for(pid.value()).status() == 0) return {};
  return Error(ErrorKind::invalid_argument, "cannot run '" + module + "': no such Python module");
}

Status describe_job(os::Environment& variables, const Options& options, const std::string& job_id) {
  const Result<int> port = options.master_port != 0 ? options.master_port : os::free_port();
  SF_TRY(port);
  for (const char* name : {"WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"}) {
    variables[name] = std::to_string(options.ranks);
  }
  variables["GROUP_RANK"] = "0";
  variables["GROUP_WORLD_SIZE"] = "1";
  variables["ROLE_NAME"] = options.role;
  variables["MASTER_ADDR"] = options.master_address;
  variables["MASTER_PORT"] = std::to_string(port.value());
  variables["TORCHELASTIC_RUN_ID"] = options.run_id.empty() ? job_id : options.run_id;
  variables["TORCHELASTIC_RESTART_COUNT"] = "0";
  variables["TORCHELASTIC_MAX_RESTARTS"] = std::to_string(options.max_restarts.value_or(0));
  variables["TORCHELASTIC_USE_AGENT_STORE"] = "False";
  if (options.ranks > 1) variables.emplace("OMP_NUM_THREADS", "1");  // As torchrun does.
  variables.emplace("PYTHONUNBUFFERED", "1");  // A killed rank's last lines matter most.

  variables[env::kJobId] = job_id;
  variables[env::kHeartbeatTimeout] =
      fmt::format("{}s", Seconds(options.heartbeat_timeout).count());
  // A job that is started from inside another inherits none of its place.
  for (const char* name : env::kRanks) variables.erase(name);
  variables.erase(env::kReplacement);
  variables.erase(env::kWorker);
  return {};
}

}  // namespace

Result<Command> Command::resolve(const Options& options, const std::string& job_id,
                                 const std::string& agent_name) {
  Command command;
  std::vector<std::string>& words = command.launch_.arguments = options.command;
  if (options.module) words.insert(words.begin(), "-m");
  const bool ours = options.module || (words.front().ends_with(".py") && !options.no_python);
  if (ours)
    words.insert(words.begin(), {os::variable("STANDFAST_PYTHON").value_or("python3"), "-u"});
  command.script_at_ = ours ? 2 : find_script(words);

  const auto program = os::find_program(words.front());
  SF_TRY(program);
  command.launch_.program = program.value();
  command.launch_.environment = os::own_environment();
  if (command.is_python_script()) SF_TRY(check_script(command.launch_, command.script_at_));
  SF_TRY(describe_job(command.launch_.environment, options, job_id));
  command.launch_.environment[env::kAgent] = agent_name;
  return command;
}

os::Launch Command::worker(WorkerId id, std::optional<Rank> rank, bool replacement) const {
  os::Launch launch = launch_;
  launch.environment[env::kWorker] = std::to_string(number(id));
  if (replacement) launch.environment[env::kReplacement] = "1";
  for (const char* name : env::kRanks) {
    if (rank) launch.environment[name] = std::to_string(number(*rank));
  }
  return launch;
}

os::Launch Command::nursery(int socket) const {
  os::Launch launch = launch_;
  launch.environment[env::kReplacement] = "1";
  launch.inherited = socket;
  launch.arguments.insert(launch.arguments.begin() + static_cast<std::ptrdiff_t>(script_at_),
                          {"-m", "standfast._spares", std::to_string(socket)});
  return launch;
}

bool Command::can_wait_in_init(int pid) const {
  return !is_python(launch_.program) && os::is_running(pid, launch_.program);
}

}  // namespace standfast::agent
