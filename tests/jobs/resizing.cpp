// A protected loop that uses the world, a group of its set-up and the store in every step, until
// the gate "end" opens. After the first commit of each process and of each new world, it reports
// the members of both groups.

#include <utility>

#include "program.hpp"

namespace {

using program::require;
using standfast::Group;
using standfast::Status;

/// Collectives and messages must both go by the group's present numbers.
Status exercise(Group& group, int self) {
  const std::vector<int> members = group.world_ranks();
  const int size = group.size();
  require(std::ssize(members) == size && members.at(group.rank()) == self, "its place");
  std::vector<int> gathered(members.size());
  if (Status status = group.allgather(std::span(&self, 1), gathered); !status.ok()) return status;
  require(gathered == members, "the allgather");

  const int previous = (group.rank() + size - 1) % size;
  int heard = -1;
  if (Status status = group.send(std::span(&self, 1), (group.rank() + 1) % size); !status.ok())
    return status;
  const auto envelope = group.recv(std::span(&heard, 1), {});
  if (!envelope.ok()) return envelope.error();
  require(envelope.value().source == previous && heard == members.at(previous), "the message");
  return {};
}

}  // namespace

int main() {
  standfast::Result<standfast::Job> joined = standfast::init();
  require(joined.ok(), joined.ok() ? "" : joined.error().message());
  standfast::Job& job = joined.value();
  Group& world = job.world();
  require(world.size() == 4, "the set-up has the first size");
  const int self = world.rank();
  Group backwards = world.split(0, -self).value().value();
  require(job.store().fence().ok(), "the set-up's fence");

  const std::jthread onlooker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      require(std::ranges::count(world.world_ranks(), self) == 1 && world.size() > 1, "a look");
  });

  std::uint64_t steps = 0;
  standfast::Memory state;
  state.replicated(steps);
  std::vector<int> reported;
  const Status outcome = job.protect(state).run({.total = 1U << 30U}, [&](standfast::Loop& loop) {
    require(steps == loop.index(), "the state");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    Status status = exercise(world, self);
    if (status.ok()) status = exercise(backwards, self);
    if (status.ok()) status = job.store().fence();
    if (program::is_open("end")) loop.stop();
    if (!status.ok() || !loop.commit()) return status;
    ++steps;
    if (std::exchange(reported, world.world_ranks()) != world.world_ranks()) {
      program::report(self, "backwards", backwards.world_ranks());
      program::report(self, "world", reported);
    }
    return status;
  });
  program::report(self, "outcome", outcome);
}
