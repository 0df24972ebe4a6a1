#include <fmt/core.h>

#include <chrono>

#include "base/try.hpp"
#include "os/memory.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"
#include "rank/runtime.hpp"
#include "transport/shm/board.hpp"

namespace standfast::rank {
namespace {

Result<Admission> admit_alone() {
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
  const Result<transport::Board> board = transport::shm::attach_board(memory.value(), 1);
  SF_TRY(board);
  return Admission{
      nullptr, {.timeout = std::chrono::minutes(10)}, std::move(vault).value(), board.value()};
}

Result<Admission> admit_through(const std::string& agent) {
  auto link = AgentLink::open(agent);
  SF_TRY(link);
  Result<Delivery> reply = link.value()->receive();
  SF_TRY(reply);
  auto& [message, files] = reply.value();
  if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
    return wire::to_error(refusal->failure);
  }
  const auto* welcome = std::get_if<wire::Welcome>(&message);
  if (welcome == nullptr || files.size() != (welcome->replacement ? 1 : 2)) {
    return Error(ErrorKind::system, "the agent's welcome came without its shared memory");
  }
  Admission admission{std::move(link).value(), *welcome, std::move(files[0]), std::nullopt};
  if (welcome->replacement) {
    for (const char* name : env::kRanks)
      os::set_variable(name, std::to_string(number(welcome->rank)));
    return admission;
  }
  const Result<transport::Board> board = transport::shm::attach_board(files[1], welcome->size);
  SF_TRY(board);
  admission.board = board.value();
  return admission;
}

}  // namespace

Result<Admission> seek_admission() {
  const std::optional<std::string> agent = os::variable(env::kAgent);
  return agent ? admit_through(*agent) : admit_alone();
}

}  // namespace standfast::rank
