#include "cli/call.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "os/procfs.hpp"
#include "os/system.hpp"
#include "wire/codec.hpp"

namespace standfast::cli {
namespace {

using agent::Nameplate;

struct Found {
  std::string name;
  std::vector<os::Connection> agents;
};

Error no_such_job(const std::string& name, const std::vector<Nameplate>& plates) {
  if (name.empty()) return {ErrorKind::not_found, "you have no running job on this machine"};
  std::set<std::string> others;
  for (const Nameplate& plate : plates) others.insert(plate.name);
  others.erase(name);
  std::string text = fmt::format("you have no running job named '{}' on this machine", name);
  if (!others.empty()) text += fmt::format(", only '{}'", fmt::join(others, "', '"));
  return {ErrorKind::not_found, printable(text)};
}

Error several_jobs(const std::string& name, const std::map<std::string, Found>& jobs) {
  std::set<std::string> choices;
  for (const auto& [id, job] : jobs)
    choices.insert(
        fmt::format("'{}' (id {}, agent {})", printable(job.name), id, list_pids(job.agents)));
  return {ErrorKind::invalid_argument,
          fmt::format("you have {} jobs {}on this machine; give --name {}: {}", jobs.size(),
                      name.empty() ? "" : "of that name ",
                      name.empty() ? "a name or an id" : "an id", fmt::join(choices, ", "))};
}

bool is_awake(const os::Connection& agent) {
  const std::optional<os::ProcessFacts> facts = os::facts_of(agent.peer_pid());
  return !facts || !facts->stopped;
}

}  // namespace

std::string list_pids(const std::vector<os::Connection>& agents) {
  std::multiset<int> pids;
  for (const os::Connection& agent : agents) pids.insert(agent.peer_pid());
  return fmt::format("{}", fmt::join(pids, ", "));
}

Result<std::vector<os::Connection>> reach_job(const std::string& name) {
  const Result<std::vector<Nameplate>> plates = Nameplate::list();
  SF_TRY(plates);
  std::map<std::string, Found> jobs;
  for (const Nameplate& plate : plates.value()) {
    if (!name.empty() && name != plate.name && name != plate.job_id) continue;
    // It fails if the agent has just ended, or is another user's impostor.
    Result<os::Connection> agent = os::Connection::open(plate.socket(), false);
    if (!agent.ok()) continue;
    jobs[plate.job_id].name = plate.name;
    jobs[plate.job_id].agents.push_back(std::move(agent).value());
  }
  if (jobs.empty()) return no_such_job(name, plates.value());
  if (jobs.size() > 1) return several_jobs(name, jobs);
  std::vector<os::Connection>& agents = jobs.begin()->second.agents;
  std::partition(agents.begin(), agents.end(), is_awake);
  return std::move(agents);
}

agent::Reply call(os::Connection& agent, const agent::Request& request, Duration timeout) {
  const Duration deadline = os::monotonic_time() + timeout;
  agent.send({wire::encode(request), {}});  // A socket's buffer takes it whole.
  for (;;) {
    if (const std::optional<os::Packet> packet = agent.receive()) {
      const Result<agent::Reply> reply = wire::decode<agent::Reply>(packet->bytes);
      return reply.ok() ? reply.value()
                        : agent::Reply{false, "the agent sent a " + reply.error().message()};
    }
    if (agent.ended()) return {false, "the agent ended without an answer"};
    const Duration left = deadline - os::monotonic_time();
    if (left <= Duration::zero()) {
      return {false,
              fmt::format(
                  "no answer came within {}{}{}", name_duration(timeout),
                  is_awake(agent) ? "" : ", since the agent is stopped",
                  std::holds_alternative<agent::Look>(request.wish) ? "" : "; the request stands")};
    }
    static_cast<void>(agent.await_input(left));
  }
}

Result<insight::Picture> look_at(const std::string& name, insight::Detail detail) {
  Result<std::vector<os::Connection>> agents = reach_job(name);
  SF_TRY(agents);
  os::Connection& agent = agents.value().front();
  const agent::Reply reply =
      call(agent, {.wish = agent::Look{detail}},
           is_awake(agent) ? Duration(std::chrono::seconds(10)) : std::chrono::seconds(1));
  if (!reply.ok) return Error(ErrorKind::aborted, reply.text);
  Result<insight::Picture> picture = wire::decode<insight::Picture>(reply.picture);
  if (picture.ok() && picture.value().is_sound()) return picture;
  return Error(ErrorKind::aborted, "the agent sent a malformed picture of the job");
}

}  // namespace standfast::cli
