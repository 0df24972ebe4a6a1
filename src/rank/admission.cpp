#include "rank/admission.hpp"

#include <fmt/core.h>

#include <chrono>

#include "base/try.hpp"
#include "os/memory.hpp"
#include "os/system.hpp"
#include "rank/agent_link.hpp"
#include "rank/environment.hpp"
#include "rank/local_link.hpp"
#include "transport/shm/board.hpp"

namespace standfast::rank {
namespace {

Status attach(Admission& admission, const os::Fd& memory) {
  const Result<transport::Board> board =
      transport::shm::attach_board(memory, admission.welcome.layout.sites.size());
  SF_TRY(board);
  admission.board = board.value();
  return {};
}

Status admit_alone(Admission& admission) {
  // Each of several processes would take itself for the whole job, and its sums for the real ones.
  for (const char* name :
       {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const std::string size = os::variable(name).value_or("1"); size != "1") {
      return Error(
          ErrorKind::invalid_argument,
          fmt::format("{} is {}, but this process was not started by `standfast run`", name, size));
    }
  }
  Result<os::Fd> vault = os::make_memory_file("standfast-vault", 0);
  SF_TRY(vault);
  const Result<os::Fd> memory = transport::shm::create_board(1);
  SF_TRY(memory);
  admission.link = std::make_shared<LocalLink>();
  admission.welcome = {.layout = wire::Layout::alone(os::host_name(), 1),
                       .timeout = std::chrono::minutes(10)};
  admission.vault = std::move(vault).value();
  return attach(admission, memory.value());
}

Status admit_through(Admission& admission, const std::string& agent) {
  auto link = AgentLink::open(agent);
  SF_TRY(link);
  const std::shared_ptr<AgentLink> opened = std::move(link).value();
  admission.link = opened;
  Result<Delivery> reply = opened->receive();
  SF_TRY(reply);
  auto& [message, files] = reply.value();
  if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
    return wire::to_error(refusal->failure);
  }
  const auto* welcome = std::get_if<wire::Welcome>(&message);
  if (welcome == nullptr || files.size() != (welcome->replacement ? 1 : 2)) {
    return Error(ErrorKind::system, "the agent's welcome came without its shared memory");
  }
  admission.welcome = *welcome;
  admission.vault = std::move(files[0]);
  if (!welcome->replacement) return attach(admission, files[1]);
  for (const char* name : env::kRanks)
    os::set_variable(name, std::to_string(number(welcome->rank)));
  return {};
}

}  // namespace

Status Admission::seek() {
  const std::optional<std::string> agent = os::variable(env::kAgent);
  return agent ? admit_through(*this, *agent) : admit_alone(*this);
}

void Admission::withdraw(const Error& cause) const {
  if (link) link->send(wire::Leave{{}, "could not join: " + cause.message()});
}

}  // namespace standfast::rank
