// The fences and the keepers of several hosts, with the test in charge of who hears what when.
#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <random>

#include "store/fences.hpp"
#include "store/keeper.hpp"
#include "wire/packing.hpp"

namespace standfast::store {
namespace {

using namespace std::chrono_literals;

constexpr int kHosts = 3;
const wire::Failure kKilled{ErrorKind::peer_failed, "rank 2 was killed", {Rank{2}}};

HostId host_id(int host) { return HostId{static_cast<std::uint64_t>(host) + 1}; }

/// Ranks 0 and 1 start on host 0, ranks 2 and 3 on host 1, and host 2 stands by.
class Hosts : public testing::Test {
 protected:
  Hosts() {
    wire::Layout layout;
    for (int host = 0; host < kHosts; ++host) {
      layout.hosts.push_back({host_id(host), "h", {}});
      keepers.emplace_back(host_id(host));
    }
    layout.sites = {{0}, {0}, {1}, {1}};
    fences = Fences(layout);
    agreed = fences.recap();
    settle();
  }

  std::uint64_t ask(int rank, decltype(Request::body) body, bool replaying = false) {
    carry_out(homes[rank],
              keepers[homes[rank]].hear(Rank{rank}, {++ids, std::move(body), replaying}));
    return ids;
  }

  void commit(int rank, const std::string& key, std::string text, KeyScope scope = {}) {
    ask(rank, Commit{{{key, {.scope = scope, .data = Blob(std::move(text))}}}});
  }

  std::uint64_t get(int rank, int owner, const std::string& key, bool replaying = false) {
    return ask(rank, Get{Rank{owner}, key}, replaying);
  }

  std::uint64_t fence(int rank, const std::vector<int>& members, bool collect = false,
                      bool replaying = false) {
    Fence body{{}, collect, 1s};
    for (const int member : members) body.members.push_back(Rank{member});
    return ask(rank, body, replaying);
  }

  void replace(int rank, int host) {
    fences.lose(Rank{rank}, kKilled, false);
    fences.veto(kKilled);
    fences.renew(Rank{rank}, host_id(homes[rank] = host));
  }

  void carry_out(int host, const Chores& chores) {
    for (const Chore& chore : chores) {
      if (const auto* tell = std::get_if<Tell>(&chore)) answers[tell->answer.id] = tell->answer;
      if (const auto* arrival = std::get_if<Arrival>(&chore)) fences.arrive(now, *arrival);
      if (const auto* letter = std::get_if<Letter>(&chore)) {
        const Bytes bytes = wire::encode(letter->note);
        traffic.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        links[host][number(letter->to) - 1].push_back(wire::decode<Note>(bytes).value());
      }
    }
  }

  bool learn_one(int host) {
    for (News& news : fences.take()) agreed.push_back(std::move(news));
    // Only what the fields say may matter.
    fences = wire::decode<Fences>(wire::encode(fences)).value();
    if (learned[host] == agreed.size()) return false;
    carry_out(host, keepers[host].learn(agreed[learned[host]++]));
    return true;
  }

  bool deliver_one(int from, int to) {
    if (links[from][to].empty()) return false;
    const Note note = links[from][to].front();
    links[from][to].pop_front();
    carry_out(to, keepers[to].hear(host_id(from), note));
    return true;
  }

  void catch_up(int host) {
    while (learn_one(host)) continue;
  }

  void deliver() {
    for (bool more = true; std::exchange(more, false);) {
      for (int link = 0; link < kHosts * kHosts; ++link)
        more = deliver_one(link / kHosts, link % kHosts) || more;
    }
  }

  void settle() {
    for (int host = 0; host < kHosts; ++host) catch_up(host);
    deliver();
  }

  /// The value, the error's text, "ok" or "waiting".
  std::string outcome(std::uint64_t id) {
    if (!answers.contains(id) || answers[id].provisional) return "waiting";
    if (answers[id].failure) return answers[id].failure->text;
    return answers[id].item ? std::string(answers[id].item->data.view()) : "ok";
  }

  std::string settled(std::uint64_t id) {
    settle();
    return outcome(id);
  }

  Fences fences;
  std::vector<Keeper> keepers;
  std::vector<int> homes{0, 0, 1, 1};
  std::vector<News> agreed;
  std::array<std::size_t, kHosts> learned{};
  std::array<std::array<std::deque<Note>, kHosts>, kHosts> links;
  std::map<std::uint64_t, Answer> answers;
  std::string traffic;
  std::uint64_t ids = 0;
  Instant now;
  membership::View view{.holders = std::vector<membership::Holder>(4, {"h", 7})};
};

TEST_F(Hosts, CollectedValuesNeedNoOtherHostAndTravelOnce) {
  for (const std::string key : {"first", "second"}) {
    commit(2, key, "value of " + key);
    commit(2, "private", "secret", KeyScope::local);
    const auto collecting = fence(0, {0, 2}, true);
    fence(2, {0, 2});
    catch_up(0);
    EXPECT_EQ(outcome(collecting), "waiting");
    EXPECT_EQ(settled(collecting), "ok");
  }
  fences.lose(Rank{2}, kKilled, false);
  fences.lose_host(host_id(1));
  catch_up(0);
  EXPECT_EQ(outcome(get(1, 2, "first")), "value of first");
  EXPECT_EQ(outcome(get(1, 2, "private")),
            "it was put with local scope, and this rank is on another host");
  EXPECT_EQ(outcome(get(1, 2, "third")), "rank 2 was killed, and its values went with its host");
  EXPECT_EQ(traffic.find("value of first"), traffic.rfind("value of first"));
  EXPECT_EQ(traffic.find("secret"), std::string::npos);
}

TEST_F(Hosts, ACopyOutlivesItsHostUnlessAFenceHereHasPromisedMore) {
  for (const int owner : {2, 3}) commit(owner, "k", "old");
  for (const int member : {0, 2, 3}) fence(member, {0, 2, 3}, true);
  settle();
  for (const int owner : {2, 3}) commit(owner, "k", "new");
  fence(2, {2});
  for (const int member : {1, 3}) fence(member, {1, 3});
  settle();
  EXPECT_EQ(settled(get(0, 2, "k")), "new");
  fences.lose_host(host_id(1));
  catch_up(0);
  EXPECT_EQ(outcome(get(0, 2, "k")), "old");
  EXPECT_EQ(outcome(get(1, 3, "k")), "its values went with its host");
}

TEST_F(Hosts, ALostHostEndsTheWaitsForItsValues) {
  commit(2, "k", "v");
  const auto collecting = fence(0, {0, 2}, true);
  const auto reading = get(1, 2, "k");
  fence(2, {0, 2});
  fences.lose(Rank{2}, kKilled, false);
  fences.lose_host(host_id(1));
  catch_up(0);
  EXPECT_EQ(outcome(collecting), "ok");
  EXPECT_EQ(answers[reading].failure.value().culprits, kKilled.culprits);
}

TEST_F(Hosts, ACommitCountsThoughTheNewsOfTheLossOvertakesIt) {
  const auto present = get(0, 2, "k");
  const auto missing = get(0, 2, "other");
  deliver();
  commit(2, "k", "v");
  fences.lose(Rank{2}, kKilled, false);
  catch_up(0);
  EXPECT_EQ(settled(present), "v");
  EXPECT_EQ(outcome(missing), kKilled.text);
}

TEST_F(Hosts, ALateMemberGetsTheErrorThatNamesItAndTheNextFenceIsInStep) {
  const auto early = fence(0, {0, 2});
  fences.tick(now + 999ms, view);
  EXPECT_TRUE(fences.waiting());
  fences.tick(now + 1s, view);
  EXPECT_FALSE(fences.waiting());
  EXPECT_EQ(settled(early), "rank 2 (host h, pid 7) did not arrive within 1 s");
  const auto next = fence(0, {0, 2});
  EXPECT_EQ(settled(fence(2, {0, 2})), outcome(early));
  EXPECT_EQ(outcome(next), "waiting");
  EXPECT_EQ(settled(fence(2, {0, 2})), "ok");
  EXPECT_EQ(outcome(next), "ok");
}

TEST_F(Hosts, AFenceBlamesTheDeadAndNotThoseWhoLeftAfterwards) {
  const auto first = fence(0, {0, 1, 2, 3});
  const auto apart = fence(0, {0, 3});
  fences.lose(Rank{2}, kKilled, false);
  EXPECT_EQ(settled(first), kKilled.text);
  fences.lose(Rank{0}, {ErrorKind::peer_failed, "rank 0 left", {Rank{0}}}, true);
  EXPECT_EQ(settled(fence(1, {0, 1, 2, 3})), kKilled.text);
  EXPECT_EQ(settled(fence(1, {0, 1, 2, 3})), kKilled.text);
  EXPECT_EQ(settled(fence(3, {0, 3})), "ok") << "rank 0 had arrived";
  EXPECT_EQ(outcome(apart), "waiting") << "nobody is there to be told";
  EXPECT_EQ(settled(fence(3, {0, 3})), "rank 0 left");
}

TEST_F(Hosts, TheStateDoesNotGrowWithFences) {
  const std::size_t empty = wire::encode(fences).size();
  for (int round = 0; round < 20; ++round) {
    fence(0, {0, 1});
    if (round % 2 == 0) fences.tick(now + 1s, view);
    fence(1, {0, 1});
  }
  EXPECT_EQ(wire::encode(fences).size(), empty);
}

TEST_F(Hosts, FencesInFlightAndMalformedOnesAreRefused) {
  for (const std::vector<int>& members : {std::vector{1, 0}, {0, 0}, {1}, {0, 4}, {-1, 0}, {}})
    EXPECT_EQ(settled(fence(0, members)), "its members are not ranks of this job");
  const auto last_failure = [&](Rank rank) {
    fences.arrive(now, {rank, {}, {rank, Rank{3}}, 1s});
    const std::vector<News> news = fences.take();
    return news.empty() ? "" : std::get<Decision>(news.back()).failure.value().text;
  };
  for (std::size_t count = 0; count < kOpenFences; ++count)
    ASSERT_EQ(last_failure(rank_at(count % 3)), "");
  EXPECT_EQ(last_failure(Rank{0}), "the job has 4096 fences in flight, which is the limit");
  fences.tick(now + 1s, view);
  fences.take();
  EXPECT_EQ(last_failure(Rank{0}), "") << "those that have failed make room";
}

TEST_F(Hosts, AVetoEndsEveryWaitAndTheRepairStartsTheCountAgain) {
  const auto fencing = fence(0, {0, 1});
  const auto reading = get(3, 1, "k");
  replace(2, 2);
  EXPECT_EQ(settled(fencing), kKilled.text);
  EXPECT_EQ(outcome(reading), kKilled.text);
  EXPECT_EQ(settled(fence(0, {0, 2})), kKilled.text);
  EXPECT_EQ(settled(get(0, 2, "k")), kKilled.text);
  fences.resume();
  const auto again = fence(1, {0, 1});
  EXPECT_EQ(settled(again), "waiting");
  EXPECT_EQ(settled(fence(0, {0, 1})), "ok");
}

TEST_F(Hosts, AReplacementsSetUpWaitsOnlyForOtherReplacements) {
  commit(3, "k", "old");
  replace(2, 2);
  settle();
  EXPECT_EQ(settled(fence(2, {0, 1, 2, 3}, true, true)), "ok");
  fences.lose(Rank{3}, kKilled, false);
  settle();
  const auto second = fence(2, {0, 1, 2, 3}, true, true);
  const auto reading = get(2, 3, "k", true);
  fences.renew(Rank{3}, host_id(1));
  settle();
  EXPECT_EQ(settled(fence(3, {0, 1, 2, 3}, true, true)), "ok");
  EXPECT_EQ(outcome(second), "waiting");
  EXPECT_EQ(outcome(reading), "waiting");
  commit(3, "k", "new");
  EXPECT_EQ(settled(fence(3, {0, 1, 2, 3}, true, true)), "ok");
  EXPECT_EQ(outcome(second), "ok");
  EXPECT_EQ(outcome(reading), "new");
}

TEST_F(Hosts, NoReadIsOlderThanTheLastFenceOrHolderWhateverTheOrder) {
  std::mt19937 random(1);
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  const auto stir = [&] {
    const int host = pick(kHosts);
    pick(2) == 0 ? learn_one(host) : deliver_one(host, pick(kHosts));
  };
  const auto await = [&](std::uint64_t id) {
    for (int turn = 0; turn < 10000 && outcome(id) == "waiting"; ++turn) stir();
    return outcome(id);
  };
  for (int round = 0; round < 300; ++round) {
    const std::string value = std::to_string(round);
    get(1, 2, "k");  // Its fetch and its answer are left in flight.
    if (pick(3) == 0) {
      replace(2, pick(kHosts));
      fences.resume();
      catch_up(0);
      const auto reading = get(0, 2, "k");
      for (int turn = pick(30); turn > 0; --turn) stir();
      catch_up(homes[2]);
      commit(2, "k", value);
      ASSERT_EQ(await(reading), value);
    } else {
      commit(2, "k", value);
      fence(1, {1, 2}, true);
      fence(2, {1, 2});
      fence(2, {0, 2});
      ASSERT_EQ(await(fence(0, {0, 2}, pick(2) == 0)), "ok");
      ASSERT_EQ(await(get(0, 2, "k")), value);
    }
  }
}

}  // namespace
}  // namespace standfast::store
