// Finding a peer, and turning strangers away.

#include <gmock/gmock.h>

#include "channel/greeting.hpp"
#include "channel/world.hpp"

namespace standfast::channel {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Channel, APeerThatHasLeftIsNotDialledAgain) {
  Pair pair;
  pair.link();
  pair.b.send(pair.a.id, 10);
  pair.b.board.reset();
  pair.pass(2 * kPatience);
  EXPECT_TRUE(pair.delivered() && pair.a.undisturbed() && pair.a.board->settled());
  EXPECT_EQ(pair.network.dialled.size(), 1U);
}

TEST(Channel, APeerThatAcceptsLateIsNotFlooded) {
  Pair pair;
  pair.asleep = {pair.b.id};
  pair.a.send(pair.b.id, 10);
  pair.pass(61s);
  EXPECT_EQ(pair.network.dialled.size(), 1U);
  ASSERT_EQ(pair.a.unreachable.size(), 30U);
  EXPECT_EQ(pair.a.unreachable[0],
            Error(ErrorKind::timeout, "no link for 2 s: here:2: connected, but nothing answers"));
  pair.asleep.clear();
  EXPECT_TRUE(pair.delivers(10ms));
}

TEST(Channel, PassesOverBadAddressesAndRemembersTheGoodOne) {
  Pair pair;
  Party& other = pair.add();
  Party& mute = pair.add();
  pair.asleep = {mute.id};
  std::vector<wire::Address> addresses{
      {"silent", 2}, World::at(other), {"here", 99}, World::at(mute)};
  pair.a.board->introduce(pair.b.id, addresses);
  pair.a.send(pair.b.id, 10);
  ASSERT_TRUE(pair.within(kPatience + 100ms, [&] { return !pair.a.unreachable.empty(); }));
  EXPECT_EQ(pair.a.unreachable[0].message(),
            "no link for 2 s: silent:2: no answer; here:3: it leads to another peer, party 3; "
            "here:99: refused; here:4: connected, but nothing answers");
  EXPECT_TRUE(other.undisturbed() && other.got.empty());

  pair.a.board->introduce(pair.b.id, {});
  addresses.push_back(World::at(pair.b));
  pair.a.board->introduce(pair.b.id, addresses);
  EXPECT_TRUE(pair.delivers(400ms));

  pair.network.dialled.clear();
  pair.a.board->introduce(pair.b.id, addresses);
  pair.a.board->reset_links();
  pair.a.send(pair.b.id, 10);
  EXPECT_TRUE(pair.delivers(20ms));
  EXPECT_THAT(pair.network.dialled, ElementsAre(World::at(pair.b)));
}

TEST(Channel, ReportsAndLeavesAPathThatLosesLargePackets) {
  Pair pair;
  pair.a.board->introduce(pair.b.id, {{"narrow", 2}});
  pair.a.board->introduce(pair.b.id, {{"narrow", 2}, World::at(pair.b)});
  pair.a.send(pair.b.id, 9000);
  EXPECT_TRUE(pair.delivers(kPatience + 100ms));
  ASSERT_EQ(pair.a.unreachable.size(), 1U);
  EXPECT_THAT(pair.a.unreachable[0].message(),
              HasSubstr("narrow:2: links are made, but the frames do not get through"));
}

TEST(Channel, ResetsFarApartAreNoCauseForAReport) {
  Pair pair;
  for (int count = 0; count < 5; ++count) {
    pair.a.board->reset_links();
    pair.link();
    pair.pass(kPatience);
  }
  EXPECT_TRUE(pair.a.undisturbed() && pair.b.undisturbed());
}

TEST(Channel, WorksAgainSoonAfterALongCut) {
  Pair pair;
  pair.link();
  pair.network.cut = true;
  pair.a.board->reset_links();
  pair.a.send(pair.b.id, 10);
  pair.b.board->reset_links();
  pair.b.send(pair.a.id, 10);
  pair.pass(9s);
  ASSERT_EQ(pair.a.unreachable.size(), 4U);
  EXPECT_EQ(pair.a.unreachable[0],
            Error(ErrorKind::peer_failed,
                  "no link for 2 s (the last one ended: reset): here:2: no answer"));
  EXPECT_THAT(pair.b.unreachable.at(0).message(), HasSubstr("its addresses are not known"));
  pair.network.cut = false;
  EXPECT_TRUE(pair.delivers(600ms));
}

TEST(Channel, ACallFindsWhoIsThere) {
  World world;
  Party& a = world.add();
  Party& b = world.add();
  for (const wire::Address& address : {World::at(a), World::at(b), {"here", 9}, {"silent", 1}}) {
    a.board->call(address);
  }
  world.pass(kPatience + 100ms);
  EXPECT_THAT(a.met, testing::UnorderedElementsAre(a.id, b.id));
  EXPECT_THAT(a.misses, ElementsAre("here:9: refused", "silent:1: no answer in 2 s"));
  a.board->introduce(b.id, {{"silent", 2}});  // The address that was called is kept.
  a.send(a.id, 10);
  a.send(b.id, 10);
  EXPECT_TRUE(world.delivers(20ms));
}

void expect_refusal(World& world, const std::string& to_caller, const std::string& to_called) {
  Party& called = world.parties[0];
  Party& caller = world.parties[1];
  caller.board->call(World::at(called));
  world.pass(100ms);
  EXPECT_THAT(caller.refusals, ElementsAre(HasSubstr(to_caller)));
  EXPECT_THAT(called.turned_away, ElementsAre(HasSubstr(to_called)));
  World::introduce(caller, called);
  caller.send(called.id, 10);
  world.pass(kPatience + 100ms);
  EXPECT_THAT(caller.unreachable.at(0).message(), HasSubstr(to_caller));
  EXPECT_TRUE(called.got.empty() && caller.met.empty());
}

TEST(Channel, RefusesAnotherJobAndPrintsItsNameSafely) {
  World world;
  world.add("ours");
  world.add("\x1b[2J\n" + std::string(5000, 'x'));
  expect_refusal(world, "it is party 1 of the job \"ours\"",
                 "it is party 2 of the job \"?[2J?" + std::string(95, 'x') +
                     "...\", and this is the job \"ours\"");
}

TEST(Channel, RefusesAnotherSecret) {
  World world;
  world.add("job", "one");
  world.add("job", "two");
  expect_refusal(world, "another key", "another key");
}

TEST(Channel, RefusesAnotherProtocol) {
  World world;
  world.add();
  world.add();
  world.network.tamper = [](std::string& bytes) { bytes.at(offsetof(Envelope, protocol)) = 99; };
  expect_refusal(world, "it speaks protocol 99", "it speaks protocol 99");
}

TEST(Channel, DamageToAGreetingDeliversNothingWrong) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Pair pair(seed);
    std::size_t victim = seed % 2;
    pair.network.tamper = [&](std::string& bytes) {
      if (victim-- == 0) bytes[pair.network.draw(bytes.size())] ^= '\x55';
    };
    pair.a.send(pair.b.id, 10);
    ASSERT_TRUE(pair.delivers(11s)) << seed;
    EXPECT_TRUE(pair.a.shunned.empty());
  }
}

TEST(Channel, ADroppedPeerIsToldAndHeardNoMore) {
  Pair pair;
  pair.a.on_frame = [&](PeerId from) { pair.a.board->drop(from); };
  pair.link();
  for (int count = 0; count < 3; ++count) pair.b.send(pair.a.id, 10);
  pair.pass(2 * kPatience);
  EXPECT_EQ(pair.a.got[pair.b.id], 1U);
  EXPECT_THAT(pair.b.shunned, ElementsAre(pair.a.id));
  EXPECT_TRUE(pair.b.board->settled() && pair.b.unreachable.empty() && pair.a.undisturbed());
  EXPECT_EQ(pair.network.connections(), 0U);
}

TEST(Channel, ADroppedPeerIsToldWhenItDials) {
  Pair pair;
  pair.b.board->drop(pair.a.id);
  pair.a.send(pair.b.id, 10);
  pair.pass(2 * kPatience);
  EXPECT_THAT(pair.a.shunned, ElementsAre(pair.b.id));
  EXPECT_TRUE(pair.b.got.empty() && pair.a.unreachable.empty());
  EXPECT_EQ(pair.network.dialled.size(), 1U);
}

TEST(Channel, AFrameOverTheLimitEndsTheConversation) {
  Pair pair;
  pair.a.send(pair.b.id, kLargestFrame);
  ASSERT_TRUE(pair.delivers());
  pair.a.send(pair.b.id, kLargestFrame + 1);
  pair.pass(100ms);
  EXPECT_THAT(pair.b.turned_away,
              ElementsAre(AllOf(HasSubstr("party 1"), HasSubstr("frame of 16777217 bytes"))));
  EXPECT_EQ(pair.b.unreachable.size(), 1U);
  EXPECT_THAT(pair.a.shunned, ElementsAre(pair.b.id));
}

TEST(Channel, StraysAreCappedAndThenClosed) {
  Pair pair;
  const auto outsider = pair.network.medium(50);
  std::vector<std::unique_ptr<transport::Link>> strays(2000);
  for (auto& stray : strays) {
    stray = outsider->dial(World::at(pair.b));
    stray->notice = [&stray] {
      std::array<std::byte, 1> byte{};
      stray->read(byte);
      if (stray->condition().over()) stray.reset();
    };
  }
  const auto closed_down_to = [&](std::ptrdiff_t left) {
    outsider->poll(pair.network.now);
    return std::ssize(strays) - std::count(strays.begin(), strays.end(), nullptr) <= left;
  };
  pair.a.send(pair.b.id, 10);
  EXPECT_TRUE(pair.delivers(100ms));
  EXPECT_TRUE(pair.within(10ms, [&] { return closed_down_to(512); }));
  pair.network.now += 10s;
  pair.pass(5ms);
  EXPECT_TRUE(closed_down_to(0));
  EXPECT_TRUE(pair.b.undisturbed());
}

}  // namespace
}  // namespace standfast::channel
