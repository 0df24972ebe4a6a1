// Ranks that reach into each other's windows, and count what lands.

#include <sys/epoll.h>

#include <deque>
#include <set>

#include "resets.hpp"

namespace {

using namespace standfast;
using namespace program;
using Words = std::vector<std::int64_t>;

int next_of(const Group& group) { return (group.rank() + 1) % group.size(); }
int previous_of(const Group& group) { return (group.rank() + group.size() - 1) % group.size(); }

Bytes pattern(std::size_t size, std::size_t salt) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(1 + ((i + salt) % 251));
  return bytes;
}

void sizes(Group& world) {
  Bytes memory((1 << 20) + 9);
  const Counter landed;
  const Window window = world.window(memory, landed).value();
  std::uint64_t writes = 0;
  for (const std::size_t edge : {1UL, 32UL, 32UL << 10, 256UL << 10, 1UL << 20}) {
    for (const std::size_t size : {edge - 1, edge, edge + 1}) {
      const Bytes data = pattern(size, size + world.rank());
      window.put(data, next_of(world), 3).value();
      landed.wait(++writes).value();
      Bytes wanted(memory.size());
      std::ranges::copy(pattern(size, size + previous_of(world)), wanted.begin() + 3);
      require(memory == wanted, "a put is whole when it is counted, and touches nothing else");
      Bytes back(size);
      window.get(back, next_of(world), 3).value();
      require(back == data, "a get follows the put before it");
      world.barrier().value();
    }
  }
  window.close().value();
  require(landed.value() == writes && landed.errors() == 0, "gets are not counted");
}

/// Six transfers, each in injects of at most 64 bytes: as messages, and then as writes.
void pieces(Group& world, std::size_t size) {
  const Bytes data = pattern(6 * size, size);
  for (const bool one_sided : {false, true}) {
    Bytes memory(data.size());
    const Counter arrived;
    const Window window = world.window(memory, arrived).value();
    std::deque<Work> receives;
    for (std::size_t at = 0; at < data.size();) {
      const std::size_t bytes = std::min<std::size_t>(64, size - (at % size));
      if (world.rank() == 0) {
        Bytes piece(&data[at], &data[at] + bytes);
        (one_sided ? window.inject(piece, 1, at) : world.inject(piece, 1, at)).value();
        std::ranges::fill(piece, std::byte{0});
      } else if (!one_sided) {
        receives.push_back(world.endpoint({.local = arrived})
                               .start_recv(std::span(memory).subspan(at, bytes), {0, at}));
      }
      at += bytes;
    }
    if (world.rank() == 1) {
      arrived.wait(18).value();
      require(memory == data, "every byte is there when the counter says so");
    }
    window.close().value();
    report(world.rank(), one_sided ? "written" : "received",
           static_cast<std::int64_t>(arrived.value()));
  }
}

/// Four writers put a number each, 10,000 times in all, and every other one with immediate data.
/// Each put is followed by an accumulate, which would show a write that was applied twice.
void injects(Group& world, const std::string& endpoints) {
  constexpr int kWriters = 4;
  constexpr std::int64_t kEach = 10'000 / kWriters;
  Words memory(2 * kWriters * kEach);
  const Counter landed;
  const Window window = world.window(memory, landed).value();
  std::vector<Counters> counters;
  std::vector<Window> views;
  const Counters common{Counter(), Counter()};
  for (int writer = 0; writer < kWriters; ++writer) {
    counters.push_back(endpoints == "plain" ? common : Counters{Counter(), Counter()});
    const Group context = endpoints == "contexts" ? world.context().value() : world;
    views.push_back(window.through(context.endpoint(counters.back())));
  }
  const auto write = [&](int writer) {
    for (std::int64_t index = writer * kEach; index < (writer + 1) * kEach; ++index) {
      std::array word{index + 1};
      const auto immediate = index % 2 == 0 ? std::optional<std::uint64_t>(index) : std::nullopt;
      views[writer].inject(word, next_of(world), 2 * index, {immediate}).value();
      word[0] = 1;
      views[writer].accumulate(word, next_of(world), (2 * index) + 1).value();
    }
  };
  if (endpoints == "plain") {
    for (int writer = 0; writer < kWriters; ++writer) write(writer);
  } else {
    in_threads(kWriters, write);
  }

  std::array<std::int64_t, kWriters> due{0, kEach, 2 * kEach, 3 * kEach};
  for (std::int64_t left = kWriters * kEach / 2; left > 0; --left) {
    const Notice notice = window.notice().value();
    const auto index = static_cast<std::int64_t>(notice.immediate);
    require(notice.source == previous_of(world) && index == due.at(index / kEach),
            "each writer's notices come once, and in order");
    require(memory[2 * index] == index + 1, "a notice follows its data");
    due.at(index / kEach) += 2;
  }
  landed.wait(memory.size()).value();
  for (std::int64_t index = 0; index < kWriters * kEach; ++index)
    require(memory[2 * index] == index + 1 && memory[(2 * index) + 1] == 1, "all landed once");
  for (const Window& view : views) view.flush().value();
  world.barrier().value();
  require(!window.try_notice().value() && landed.value() == memory.size(), "nothing came twice");
  window.close().value();
  const std::uint64_t own = endpoints == "plain" ? memory.size() : 2 * kEach;
  for (const Counters& each : counters) {
    require(each.local->value() == own && each.remote->value() == own &&
                each.local->errors() + each.remote->errors() == 0,
            "an endpoint counts its own writes");
  }
}

/// Bulk accumulates and fetch-and-adds meet on element 0, from two contexts of every rank. Element
/// 1 is a lock, under which element 2 is raised with a get and a put.
void atomics(Group& world) {
  constexpr std::int64_t kRounds = 100;
  constexpr std::size_t kBulk = 5000;
  Words memory(world.rank() == 0 ? 3 + kBulk : 0);
  const Window window = world.window(memory).value();
  const std::array views{window, window.through(world.context().value())};
  Words fetched(2 * kRounds);
  in_threads(2, [&](int thread) {
    const Window& view = views.at(thread);
    const Words ones(kBulk, 1);
    for (std::int64_t round = 0; round < kRounds; ++round) {
      view.accumulate(ones, 0, 3).value();
      fetched[(thread * kRounds) + round] = view.fetch_add(std::int64_t{1}, 0, 3).value();
      if (round % 10 != 0) continue;
      while (view.compare_swap<std::int64_t>(0, 1, 0, 1).value() != 0) std::this_thread::yield();
      std::array<std::int64_t, 1> guarded{};
      view.get(guarded, 0, 2).value();
      ++guarded[0];
      view.put(guarded, 0, 2).value();
      require(view.compare_swap<std::int64_t>(1, 0, 0, 1).value() == 1, "the lock was held");
    }
  });
  window.close().value();
  Words all(fetched.size() * world.size());
  world.allgather(fetched, all).value();
  require(std::set(all.begin(), all.end()).size() == all.size(), "no value is fetched twice");
  if (world.rank() != 0) return;
  const std::int64_t each = 2 * kRounds * world.size();
  Words wanted(memory.size(), each);
  std::ranges::copy(Words{0, 0, each / 10, 2 * each}, wanted.begin());
  require(memory == wanted, "the totals are exact");
}

/// A token goes round the ring by triggers alone, and a sum follows it.
void triggers(Group& world) {
  std::array<std::int64_t, 1> token{world.rank() == 0 ? 41 : 0};
  std::array<std::int64_t, 1> sum{};
  std::array<std::int64_t, 1> echo{};
  const Counter landed;
  const Counter summed;
  const Counter go;
  const Window window = world.window(token, landed).value();
  const Work passing =
      window.when(world.rank() == 0 ? go : landed, 1).start_put(token, next_of(world));
  const Work summing =
      world.endpoint({.local = summed}).when(landed, 1).async().allreduce(token, sum, Op::sum);
  const Work telling = world.when(summed, 1).start_send(sum, next_of(world));
  const Work hearing = world.start_recv(echo, {previous_of(world)});
  Group aside = world.context().value();
  aside.barrier().value();
  require(!passing.test() && !summing.test() && !telling.test(), "nothing starts early");
  aside.barrier().value();
  go.add();
  while (!hearing.done()) std::this_thread::yield();  // No call drives anything.
  require(echo[0] == 41L * world.size(), "each read its input when it began");
  // The neighbour's sum may arrive before this rank's own is complete.
  while (!telling.done()) std::this_thread::yield();
  require(summed.value() == 1 && sum == echo, "the sum was counted once");

  const Status never = aside.when(go, world.rank() == 0 ? 2 : 1)
                           .barrier({.timeout = Seconds(world.rank() == 0 ? 0.05 : 60)});
  report(world.rank(), "never", never);
  window.close().value();
}

/// Ping-pong in which each wait is on a descriptor, and is set up as the other side acts.
void wakeups(Group& world) {
  std::array<std::uint64_t, 1> word{};
  const Counter landed;
  const Window window = world.window(word, landed).value();
  const Wakeup wakeup = Wakeup::open().value();
  const int loop = ::epoll_create1(0);
  epoll_event event{EPOLLIN | EPOLLET, {}};
  ::epoll_ctl(loop, EPOLL_CTL_ADD, wakeup.fd(), &event);
  const auto sleep = [&] {
    require(::epoll_wait(loop, &event, 1, 30'000) == 1, "no wake-up is lost");
    wakeup.clear();
  };
  const int peer = 1 - world.rank();
  for (std::uint64_t round = 1; round <= 300; ++round) {
    const std::array number{round};
    window.put(number, peer, 0, {round}).value();
    wakeup.watch(landed, round);
    sleep();
    require(landed.value() == round && word[0] == round, "nor does one come early");
    wakeup.watch(window);
    sleep();
    require(window.try_notice().value() == Notice{peer, round}, "the notice is there");

    const Work hearing = world.start_recv({}, {peer});
    world.inject({}, peer).value();
    wakeup.watch(hearing);
    sleep();
    const Work meeting = world.async().barrier();
    wakeup.watch(meeting);
    sleep();
    require(hearing.done() && meeting.done(), "the works are done");
  }

  // The group is aborted while a reduction's function runs.
  Group doomed = world.context().value();
  const Counter entered;
  const Counter freed;
  const Work reducing =
      doomed.async().allreduce(word, Operator([&](void*, const void*, std::size_t) {
                                 entered.add();
                                 return freed.wait(1);
                               }));
  wakeup.watch(reducing);
  std::array inside{0};
  while (inside[0] == 0) {
    inside[0] = static_cast<int>(entered.value());
    world.allreduce(inside, Op::max).value();
  }
  doomed.abort();
  require(!doomed.barrier().ok(), "the abort has ended the reduction");
  const bool running = entered.value() > 0 && !reducing.done();
  require(!running || ::epoll_wait(loop, &event, 1, 0) == 0, "the function is waited for");
  freed.add();
  sleep();
  require(reducing.done(), "and then the wake-up comes");
  ::close(loop);
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  Job job = init().value();
  Group& world = job.world();
  const std::map<std::string, std::function<void()>> modes{
      {"sizes", [&] { sizes(world); }},
      {"pieces", [&] { pieces(world, arguments.number("size")); }},
      {"injects", [&] { injects(world, arguments.text("endpoints")); }},
      {"atomics", [&] { atomics(world); }},
      {"triggers", [&] { triggers(world); }},
      {"wakeups", [&] { wakeups(world); }},
  };
  run_through_resets(world, arguments.number("resets", 0), modes.at(arguments.text("mode")),
                     32 << 10);
  report(world.rank(), "done");
}
