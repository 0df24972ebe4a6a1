#include "agent/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/try.hpp"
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
  probe.environment = os::own_environment();
  probe.arguments = {launch.arguments.front(), "-c",
                     "import sys, importlib.util as u; sys.exit(not u.find_spec(sys.argv[1]))",
                     module.substr(0, module.find('.', 1))};
  const Result<int> pid = os::spawn(probe);
  SF_TRY(pid);
  if (os::wait_for(pid.value()).status() == 0) return {};
  return Error(ErrorKind::invalid_argument, "cannot run '" + module + "': no such Python module");
}

/// Returns where its script stands, or 0.
Result<std::size_t> prepare(const Program& program, os::Launch& launch) {
  std::vector<std::string>& words = launch.arguments = program.words;
  if (program.module) words.insert(words.begin(), "-m");
  const bool ours = program.module || (words.front().ends_with(".py") && !program.no_python);
  if (ours)
    words.insert(words.begin(), {os::variable("STANDFAST_PYTHON").value_or("python3"), "-u"});
  const std::size_t script_at = ours ? 2 : find_script(words);

  const auto found = os::find_program(words.front());
  SF_TRY(found);
  launch.program = found.value();
  if (script_at > 0) SF_TRY(check_script(launch, script_at));
  return script_at;
}

}  // namespace

Result<Command> Command::resolve(const Options& options, const std::string& agent_name) {
  Command command;
  for (const Program& program : options.programs) {
    const Result<std::size_t> script_at = prepare(program, command.programs_.emplace_back());
    SF_TRY(script_at);
    if (command.programs_.size() == 1) command.script_at_ = script_at.value();
  }
  os::Environment& variables = command.variables_ = os::own_environment();
  // A job that is started from inside another inherits none of its place.
  for (const char* name : env::kRanks) variables.erase(name);
  variables.erase(env::kReplacement);
  variables.erase(env::kWorker);
  variables[env::kAgent] = agent_name;
  return command;
}

Result<os::Launch> Command::outsider(const std::vector<std::string>& words) {
  os::Launch launch{.environment = os::own_environment()};
  SF_TRY(prepare({.words = words}, launch));
  launch.environment.emplace("PYTHONUNBUFFERED", "1");
  return launch;
}

void Command::describe_job(const Options& options, const membership::Terms& terms,
                           const wire::Layout& layout, HostId self) {
  const auto index = std::ranges::find(layout.hosts, self, &wire::Host::id) - layout.hosts.begin();
  variables_["WORLD_SIZE"] = variables_["ROLE_WORLD_SIZE"] = std::to_string(layout.sites.size());
  variables_["LOCAL_WORLD_SIZE"] = std::to_string(options.ranks());
  variables_["GROUP_RANK"] = std::to_string(index);
  if (index == std::ssize(layout.hosts)) variables_.erase("GROUP_RANK");  // A standby has no place.
  variables_["GROUP_WORLD_SIZE"] = std::to_string(layout.hosts.size());
  variables_["ROLE_NAME"] = options.role;
  variables_["MASTER_ADDR"] = terms.master_address;
  variables_["MASTER_PORT"] = std::to_string(terms.master_port);
  variables_["TORCHELASTIC_RUN_ID"] = options.run_id.empty() ? terms.job_id : options.run_id;
  variables_["TORCHELASTIC_RESTART_COUNT"] = "0";
  variables_["TORCHELASTIC_MAX_RESTARTS"] = std::to_string(terms.max_restarts.value_or(0));
  variables_["TORCHELASTIC_USE_AGENT_STORE"] = "False";
  // As torchrun does, but on every host alike: the number of threads can change a sum's bits.
  if (layout.sites.size() > 1) variables_.emplace("OMP_NUM_THREADS", "1");
  variables_.emplace("PYTHONUNBUFFERED", "1");  // A killed rank's last lines matter most.

  // So that a program can refuse at once if it could not go on with fewer ranks.
  if (terms.min_ranks) variables_["STANDFAST_MIN_RANKS"] = std::to_string(*terms.min_ranks);
  variables_[env::kJobId] = terms.job_id;
  variables_[env::kHeartbeatTimeout] = fmt::format("{}s", Seconds(terms.heartbeat_timeout).count());
}

os::Launch Command::launch_of(std::uint32_t space) const {
  os::Launch launch = programs_[space];
  launch.environment = variables_;
  return launch;
}

os::Launch Command::worker(WorkerId id, const std::optional<Posting>& posting) const {
  os::Launch launch = launch_of(posting ? posting->space : 0);
  launch.environment[env::kWorker] = std::to_string(number(id));
  if (!posting || posting->tenure != Tenure{}) launch.environment[env::kReplacement] = "1";
  if (!posting) return launch;
  for (const char* name : env::kRanks)
    launch.environment[name] = std::to_string(number(posting->rank));
  launch.environment["LOCAL_RANK"] = std::to_string(posting->berth);
  launch.environment["GROUP_RANK"] = std::to_string(posting->host);
  return launch;
}

os::Launch Command::nursery(int socket) const {
  os::Launch launch = launch_of(0);
  launch.environment[env::kReplacement] = "1";
  launch.inherited = socket;
  launch.arguments.insert(launch.arguments.begin() + static_cast<std::ptrdiff_t>(script_at_),
                          {"-m", "standfast._spares", std::to_string(socket)});
  return launch;
}

bool Command::can_wait_in_init(int pid) const {
  const std::filesystem::path& program = programs_.front().program;
  return !is_python(program) && os::is_running(pid, program);
}

}  // namespace standfast::agent
