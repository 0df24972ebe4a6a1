// Ranks that make groups, and lose members of them.

#include <numeric>
#include <optional>

#include "trial.hpp"

namespace {

using namespace standfast;
using namespace program;

void check(const Group& group, const Group& world, const std::string& topic) {
  require(group.world_ranks().at(group.rank()) == world.rank(), "a rank knows its place");
  require_all_right(group, 3, 1);
  require_all_right(group, 9000, 2);
  report(world.rank(), topic, group.world_ranks());
}

/// The world backwards, and then each pair of neighbours in that, which only its members make.
void subgroups(Group& world) {
  const int rank = world.rank();
  std::vector<int> order(world.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const Group backwards = world.subgroup(order, "backwards").value();
  check(backwards, world, "backwards");
  for (int first = backwards.rank() - 1; first <= backwards.rank(); ++first) {
    if (first < 0 || first + 1 == world.size()) continue;
    check(backwards.subgroup(std::array{first, first + 1}).value(), world, "pair");
  }
  report(rank, "refused", backwards.run({.refusal = rank == 0 ? "no" : ""}));
  report(rank, "twice", status_of(world.subgroup(std::array{rank, rank})));
  report(rank, "beyond", status_of(world.subgroup(std::array{rank, world.size()})));
  report(rank, "outsider", status_of(world.subgroup({})));
  check(world.shrink().value(), world, "whole");
}

/// By parity and backwards, without rank 2.
void split(Group& world) {
  const int rank = world.rank();
  const auto color = rank == 2 ? std::nullopt : std::optional<std::int64_t>(rank % 2);
  if (const auto half = world.split(color, -rank).value()) check(*half, world, "half");
  check(world.split(-1).value().value(), world, "tied");
}

/// Each thread has a group, and makes more. Even ranks use group 0 only after the others are done,
/// which must not wait for it on odd ranks.
void threads(Group& world) {
  constexpr int kThreads = 4;
  std::vector<Group> groups;
  while (groups.size() < kThreads) groups.push_back(world.split(0).value().value());
  const auto work = [&](int thread) {
    for (int round = 0; round < 5; ++round) {
      const Group& own = groups.at(thread);
      require_all_right(own, 1 + (3000 * round), thread);
      require_usable(own.split((own.rank() + round) % 2).value().value(), 2000);
      require(own.agree(thread).value() == static_cast<std::uint64_t>(thread),
              "no thread is mixed up");
    }
  };
  in_threads(kThreads, [&](int thread) {
    if (thread != 0 || world.rank() % 2 == 1) work(thread);
  });
  if (world.rank() % 2 == 0) work(0);
}

/// Rank 1 dies. Rank 0 does so too, `then`: "at_once", "later" in the smaller group, or never.
void shrink(Group& world, const std::string& then) {
  const int rank = world.rank();
  world.barrier().value();
  if (rank == 1 || (rank == 0 && then == "at_once")) die();
  Group group = world;
  // A group that is made between two deaths has the second one in it, and is broken too.
  while (!group.barrier().ok()) group = group.shrink().value();
  check(group, world, "first");
  if (then != "later") return;
  if (rank == 0) die();
  report(rank, "error", group.barrier());
  check(group.shrink().value(), world, "second");
}

/// Rank 2 drops its copy of a group, and stays in the job.
void desert(Group& world) {
  std::optional<Group> group = world.split(0).value();
  if (world.rank() == 2) {
    group.reset();
  } else {
    report(world.rank(), "error", group->barrier());
    check(group->shrink().value(), world, "rest");
    report(world.rank(), "agreed", static_cast<std::int64_t>(group->agree(6).value()));
  }
  require_usable(world, 5);
}

/// Each rank clears its own bit, so a result shows who is lost. It goes on until `victims` are.
void agree(Group& world, std::uint64_t victims) {
  const std::uint64_t flags = ((1U << world.size()) - 1) & ~(1U << world.rank());
  std::string changes;
  std::uint64_t last = 0;
  report(world.rank(), "running");
  for (int round = 0; last != victims; ++round) {
    const std::uint64_t agreed = world.agree(flags).value();
    if (agreed != last) changes += json(round) + ":" + std::to_string(agreed) + " ";
    last = agreed;
  }
  report(world.rank(), "changes", changes);
}

/// Rank 3 dies while a collective of ranks 0 and 1 is in flight.
void contain(Group& world) {
  const int rank = world.rank();
  const Group pair = world.split(rank / 2).value().value();
  const Group trio = world.split(rank < 3 ? 0 : 1).value().value();
  const Trial trial(pair, Collective::alltoall, 50'000);
  std::optional<Work> early;
  if (rank == 0) early = pair.start(trial.call());
  world.barrier().value();
  if (rank == 3) die();
  report(rank, "world", world.barrier());
  const Status outcome = early ? early->wait() : pair.run(trial.call());
  report(rank, "pair", outcome);
  if (outcome.ok()) trial.require_right();
  check(trio, world, "trio");
}

/// Rank 0 makes a group last, when the others have begun a barrier in it and failed. All that it
/// needs of them is there to read. There are many rounds, since the news of the abort races with
/// it.
void straggle(Group& world) {
  for (int round = 0; round < 200; ++round) {
    if (world.rank() == 0) world.barrier().value();
    const Group group = world.subgroup(std::array{0, 1, 2}).value();
    const Work work = group.async().barrier();
    if (world.rank() != 0) {
      world.subgroup(std::array{1, 2}).value().barrier().value();
      group.abort();
    }
    require(!work.wait().ok(), "what has failed on the others fails on the last too");
    if (world.rank() != 0) world.barrier().value();
  }
}

/// On rank 0 one thread waits for the frozen rank 2, and another aborts the group.
void abort_frozen(Group& world) {
  const int rank = world.rank();
  Group group = world.subgroup(std::array{0, 1, 2, 3}, "all").value();
  world.barrier().value();
  if (rank == 2) {
    static_cast<void>(std::raise(SIGSTOP));
    await_gate("come");
  }
  const Work work = group.async().barrier();
  std::thread waiter([&] { report(rank, "first", work.wait()); });
  if (rank == 0) {
    await_gate("abort");
    group.abort("enough");
    report(rank, "aborted");
  }
  waiter.join();
  report(rank, "agreed", static_cast<std::int64_t>(group.agree(~(1U << rank) & 15U).value()));
  check(group.shrink().value(), world, "rest");
}

/// Leaves the job while each of many groups has a large result that was never confirmed.
void leave_with_results(Job& job) {
  std::vector<Group> groups;
  std::vector<float> data(65'536);
  while (groups.size() < 70) {
    Group& group = groups.emplace_back(job.world().subgroup(std::array{0, 1}).value());
    group.barrier().value();
    group.allreduce(data, Op::sum).value();
  }
  job.leave();
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  Job job = init().value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"subgroups", [&] { subgroups(world); }},
      {"kept", [&] { leave_with_results(job); }},
      {"split", [&] { split(world); }},
      {"threads", [&] { threads(world); }},
      {"shrink", [&] { shrink(world, arguments.text("then")); }},
      {"desert", [&] { desert(world); }},
      {"agree", [&] { agree(world, arguments.number("victims")); }},
      {"contain", [&] { contain(world); }},
      {"straggle", [&] { straggle(world); }},
      {"abort", [&] { abort_frozen(world); }},
  };
  modes.at(arguments.text("mode"))();
  report(world.rank(), "done");
}
