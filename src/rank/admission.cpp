#include "rank/admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/time.hpp"
#include "base/try.hpp"
#include "launch/announced.hpp"
#include "launch/routine.hpp"
#include "os/memory.hpp"
#include "os/system.hpp"
#include "rank/agent_link.hpp"
#include "rank/environment.hpp"
#include "rank/launched.hpp"
#include "rank/local_link.hpp"
#include "transport/shm/board.hpp"

namespace standfast::rank {
namespace {

/// Takes the welcome and the files that come with it. A replacement learns its place only now.
Status accept(Admission& admission, const wire::Welcome& welcome, std::vector<os::Fd> files) {
  std::vector<os::Fd*> places{&admission.vault};
  if (!welcome.replacement) places.push_back(&admission.board);
  if (welcome.wiring) places.push_back(&admission.listener);
  if (files.size() != places.size())
    return Error(ErrorKind::system, "the agent's welcome came without its files");
  for (std::size_t index = 0; index < files.size(); ++index)
    *places[index] = std::move(files[index]);
  admission.welcome = welcome;
  if (!os::variable(env::kReplacement)) return {};
  // It was forked as a spare is.
  if (!welcome.replacement) ::unsetenv(env::kReplacement);

  const wire::Site& site = welcome.layout.site(welcome.rank);
  for (const char* name : env::kRanks) os::set_variable(name, std::to_string(number(welcome.rank)));
  os::set_variable("LOCAL_RANK", std::to_string(site.local_rank));
  os::set_variable("GROUP_RANK", std::to_string(site.host));
  os::set_variable("LOCAL_WORLD_SIZE", std::to_string(count_neighbours(welcome)));
  return {};
}

Status admit_alone(Admission& admission) {
  Result<wire::Routine> routine = launch::read_routine();
  SF_TRY(routine);
  Result<os::Fd> vault = os::make_memory_file("standfast-vault", 0);
  SF_TRY(vault);
  Result<os::Fd> memory = transport::shm::create_board(1);
  SF_TRY(memory);
  admission.link = std::make_shared<LocalLink>();
  admission.welcome = {.layout = wire::Layout::alone(os::host_name(), 1),
                       .timeout = kDefaultTimeout,
                       .routine = std::move(routine).value()};
  admission.vault = std::move(vault).value();
  admission.board = std::move(memory).value();
  return {};
}

Status take_reply(Admission& admission, Delivery reply) {
  if (const auto* refusal = std::get_if<wire::Refusal>(&reply.message)) {
    return wire::to_error(refusal->failure);
  }
  const auto* welcome = std::get_if<wire::Welcome>(&reply.message);
  if (welcome == nullptr) return Error(ErrorKind::system, "the agent sent no welcome");
  return accept(admission, *welcome, std::move(reply.files));
}

Status admit_through(Admission& admission, const std::string& agent) {
  auto link = AgentLink::open(agent);
  SF_TRY(link);
  const std::shared_ptr<AgentLink> opened = std::move(link).value();
  admission.link = opened;
  Result<Delivery> reply = opened->receive();
  SF_TRY(reply);
  return take_reply(admission, std::move(reply).value());
}

Status admit_launched(Admission& admission, const launch::Identity& own,
                      const std::function<bool()>& interrupted) {
  Result<std::optional<Greeting>> found = greet_agent(own, interrupted);
  SF_TRY(found);
  std::optional<Greeting>& greeting = found.value();
  if (!greeting) return admit_alone(admission);
  admission.link = greeting->link;
  return take_reply(admission, std::move(greeting->reply));
}

/// Each of several processes would take itself for the whole job, and its sums for the real ones.
Status check_solitude() {
  for (const char* name : {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const std::string size = os::variable(name).value_or("1"); size != "1") {
      return Error(
          ErrorKind::invalid_argument,
          fmt::format("{} is {}, but this process was not started by `standfast run`, "
                      "torchrun, mpirun or srun. In PyTorch, call init_process_group first",
                      name, size));
    }
  }
  return {};
}

}  // namespace

std::size_t count_neighbours(const wire::Welcome& welcome) {
  const wire::Layout& layout = welcome.layout;
  return static_cast<std::size_t>(
      std::ranges::count(layout.sites, layout.site(welcome.rank).host, &wire::Site::host));
}

Status Admission::seek(const std::function<bool()>& interrupted) {
  // Announced ranks may be children of a rank, and have inherited the name of its agent.
  if (const auto agent = os::variable(env::kAgent); agent && !os::variable(launch::kAnnouncedJob))
    return admit_through(*this, *agent);
  const auto identity = launch::identify(launch::Variables(os::own_environment()));
  SF_TRY(identity);
  if (identity.value()) return admit_launched(*this, *identity.value(), interrupted);
  SF_TRY(check_solitude());
  return admit_alone(*this);
}

void Admission::withdraw(const Error& cause) const {
  if (link) link->send(wire::Leave{{}, "could not join: " + cause.message()});
}

}  // namespace standfast::rank
