#include "launch/announced.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "base/try.hpp"

namespace standfast::launch {
namespace {

/// For each rank in turn, a word for its host and then its pid.
constexpr const char* kProcesses = "STANDFAST_ANNOUNCED_PROCESSES";

struct Process {
  std::string host;
  int pid = 0;
};

Result<std::vector<Process>> read(Rank rank, const Variables& variables) {
  std::istringstream words(variables.text(kProcesses));
  std::vector<Process> processes;
  for (Process next; words >> next.host >> next.pid;) processes.push_back(next);
  if (processes.size() > limits::kRanks)
    return Error(ErrorKind::invalid_argument,
                 fmt::format("a job has at most {} ranks", limits::kRanks));
  if (index_of(rank) >= processes.size())
    return Error(ErrorKind::invalid_argument,
                 fmt::format("{} does not list rank {}", kProcesses, number(rank)));
  return processes;
}

}  // namespace

Result<Placement> announced_placement(Rank rank, const Variables& variables) {
  const auto read_all = read(rank, variables);
  SF_TRY(read_all);
  const std::vector<Process>& processes = read_all.value();
  const std::string& here = processes[index_of(rank)].host;
  Placement placement{.size = processes.size()};
  std::vector<std::string> hosts;
  for (std::size_t at = 0; at < processes.size(); ++at) {
    if (std::ranges::count(hosts, processes[at].host) == 0) hosts.push_back(processes[at].host);
    if (processes[at].host == here) placement.local.push_back(rank_at(at));
  }
  placement.hosts = hosts.size();
  placement.host = static_cast<std::size_t>(std::ranges::find(hosts, here) - hosts.begin());
  return placement;
}

Result<std::map<Rank, int>> announced_pids(Rank rank, const Variables& variables) {
  const auto read_all = read(rank, variables);
  SF_TRY(read_all);
  const std::vector<Process>& processes = read_all.value();
  std::map<Rank, int> pids;
  for (std::size_t at = 0; at < processes.size(); ++at) {
    if (processes[at].host == processes[index_of(rank)].host) pids[rank_at(at)] = processes[at].pid;
  }
  return pids;
}

std::string announced_host(Rank rank, const Variables& variables) {
  const auto processes = read(rank, variables);
  return processes.ok() ? processes.value()[index_of(rank)].host : "";
}

}  // namespace standfast::launch
