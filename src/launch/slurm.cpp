#include "launch/slurm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "launch/ports.hpp"

namespace standfast::launch {
namespace {

constexpr std::size_t kLastStep = 0xffff'ffef;  // Those above stand for scripts and shells.
constexpr std::size_t kEndpoints = 3;
constexpr std::string_view kNodeList = "a range in Slurm's node list";

/// Adds `prefix` followed by each name that `pattern` stands for, until there are `most`.
Status expand(const std::string& prefix, std::string_view pattern, std::size_t most,
              std::vector<std::string>& names) {
  if (names.size() >= most) return {};
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']');
  if (open == close && !(prefix.empty() && pattern.empty())) {
    names.push_back(prefix + std::string(pattern));
    return {};
  }
  if (close < open || close == std::string_view::npos) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("'{}{}' in Slurm's node list is not a name", prefix, pattern));
  }
  for (const std::string_view range : split_list(pattern.substr(open + 1, close - open - 1))) {
    const std::size_t dash = range.find('-');
    const std::string_view digits = range.substr(0, dash);
    const Result<std::size_t> first = parse_whole(kNodeList, digits, 0, UINT32_MAX);
    SF_TRY(first);
    const Result<std::size_t> last =
        parse_whole(kNodeList, dash == std::string_view::npos ? digits : range.substr(dash + 1),
                    first.value(), UINT32_MAX);
    SF_TRY(last);
    for (std::size_t at = first.value(); at <= last.value() && names.size() < most; ++at) {
      SF_TRY(expand(fmt::format("{}{}{:0{}}", prefix, pattern.substr(0, open), at, digits.size()),
                    pattern.substr(close + 1), most, names));
    }
  }
  return {};
}

Result<std::vector<wire::Address>> endpoints_of(const Variables& variables, std::size_t nodes) {
  const Result<std::size_t> job = variables.whole("SLURM_JOB_ID", 0, UINT32_MAX);
  SF_TRY(job);
  const Result<std::size_t> step = variables.whole("SLURM_STEP_ID", 0, kLastStep);
  SF_TRY(step);
  const auto names =
      expand_nodes(nodes == 1 ? "127.0.0.1" : variables.text("SLURM_STEP_NODELIST"), kEndpoints);
  SF_TRY(names);
  std::vector<wire::Address> endpoints;
  for (const std::string& name : names.value())
    endpoints.push_back({name, port_of_step(job.value(), step.value())});
  return endpoints;
}

std::size_t room_of(const Variables& variables, std::size_t local_tasks) {
  const auto count = [&](const char* name) -> std::size_t {
    const Result<std::size_t> value = variables.whole(name, 0, UINT32_MAX);
    return value.ok() ? value.value() : 0;
  };
  std::size_t room = count("SLURM_GPUS_PER_TASK");
  if (room == 0 && count("SLURM_GPUS_ON_NODE") > 0)
    room = std::max<std::size_t>(count("SLURM_GPUS_ON_NODE") / local_tasks, 1);
  if (room == 0) room = count("SLURM_CPUS_PER_TASK");
  return std::max<std::size_t>(room, 1);
}

}  // namespace

bool in_slurm_step(const Variables& variables) {
  return variables.has("SLURM_STEP_NUM_TASKS") &&
         variables.whole("SLURM_STEP_ID", 0, kLastStep).ok();
}

Result<std::vector<std::string>> expand_nodes(std::string_view list, std::size_t most) {
  std::vector<std::string> names;
  for (const std::string_view pattern : split_list(list)) SF_TRY(expand("", pattern, most, names));
  return names;
}

Result<SlurmStep> SlurmStep::read(const Variables& variables) {
  const Result<std::size_t> tasks = variables.whole("SLURM_STEP_NUM_TASKS", 1, limits::kRanks);
  SF_TRY(tasks);
  const Result<std::size_t> nodes = variables.whole("SLURM_STEP_NUM_NODES", 1, tasks.value());
  SF_TRY(nodes);
  const Result<std::size_t> node = variables.whole("SLURM_NODEID", 0, nodes.value() - 1);
  SF_TRY(node);
  const auto local = parse_ranks("SLURM_GTIDS", variables.text("SLURM_GTIDS"), tasks.value());
  SF_TRY(local);
  const auto endpoints = endpoints_of(variables, nodes.value());
  SF_TRY(endpoints);
  return SlurmStep{tasks.value(), nodes.value(),     node.value(),
                   local.value(), endpoints.value(), room_of(variables, local.value().size())};
}

}  // namespace standfast::launch
