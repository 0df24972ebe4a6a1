#include "channel/switchboard.hpp"

#include <gmock/gmock.h>

#include "channel/inbound.hpp"
#include "channel/outbound.hpp"
#include "channel/world.hpp"

namespace standfast::channel {
namespace {

using namespace std::chrono_literals;

TEST(Channel, DeliversEachFrameOnceAndInOrderThroughAnyFaults) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    FakeNetwork& network = world.network;
    network.erratic = true;
    network.capacity = std::size_t{16} << (seed % 14);
    for (int count = 0; count < 3; ++count) world.add();
    for (Party& party : world.parties) {
      for (Party& other : world.parties) {
        party.board->introduce(other.id, {World::at(other), {"there", World::at(other).port}});
      }
    }
    for (int moment = 0; moment < 1500; ++moment) {
      Party& party = world.parties[network.draw(3)];
      const std::size_t luck = network.draw(200);
      if (luck < 20) party.send(PeerId{1 + network.draw(3)}, network.draw(2 * network.capacity));
      if (luck == 20 || luck == 21) network.reset_one();
      if (luck == 22) party.board->reset_links();
      if (luck == 23) party.board->settled();
      if (luck == 24) network.cut = network.draw(4) == 0;
      world.step();
    }
    network.cut = false;
    ASSERT_TRUE(world.delivers(20s));
    for (Party& party : world.parties) {
      EXPECT_TRUE(world.within(2s, [&] { return party.board->settled(); }));
      EXPECT_TRUE(party.shunned.empty() && party.turned_away.empty());
    }
  }
}

TEST(Channel, FramesThatAreLentAndPlacedArriveWholeThroughAnyFaults) {
  for (unsigned seed = 0; seed < 30 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(seed);
    FakeNetwork& network = pair.network;
    network.erratic = true;
    network.capacity = (8 * limits::kKiB) << (seed % 8);
    for (int moment = 0; moment < 1000; ++moment) {
      const std::size_t luck = network.draw(200);
      if (luck < 10) pair.a.lend(pair.b.id, 16 + network.draw(100'000));
      if (luck == 10) {
        for (int burst = 0; burst < 20; ++burst) pair.a.lend(pair.b.id, 10'000);
      }
      if (luck > 10 && luck < 20) pair.a.send(pair.b.id, network.draw(100));
      if (luck == 20 || luck == 21) network.reset_one();
      if (luck == 22 || luck == 23) pair.a.reclaim();
      pair.step();
    }
    ASSERT_TRUE(pair.delivers(20s));
    EXPECT_GT(pair.b.placed, 0U);
  }
}

TEST(Channel, ResumesAfterAResetAtEveryByte) {
  for (std::size_t byte = 1; byte < 500 && !HasFailure(); ++byte) {
    SCOPED_TRACE(byte);
    Pair pair;
    pair.network.reset_after = byte;
    for (const std::size_t size : {0, 1, 16, 100}) {
      pair.a.send(pair.b.id, size);
      pair.b.send(pair.a.id, size);
    }
    ASSERT_TRUE(pair.delivers());
    EXPECT_TRUE(pair.a.undisturbed() && pair.b.undisturbed());
  }
}

TEST(Channel, KeepsOrderWhileItsNumbersWrap) {
  constexpr std::size_t kToLimit = Position{0} - kFirstPosition;
  static_assert(kToLimit < 10'000);
  for (std::size_t byte = 1; byte < 200; byte += 3) {
    Pair pair;
    pair.a.send(pair.b.id, kToLimit - 96);
    ASSERT_TRUE(pair.delivers());
    pair.network.reset_after = byte;
    for (int count = 0; count < 8; ++count) pair.a.send(pair.b.id, 10);
    ASSERT_TRUE(pair.delivers());
    EXPECT_TRUE(pair.within(20ms, [&] { return pair.a.board->settled(); }));
  }
}

TEST(Channel, EndsThatDialAtOnceAgreeOnOneLink) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(seed);
    pair.network.erratic = seed != 0;
    World::introduce(pair.b, pair.a);
    pair.a.send(pair.b.id, 10);
    pair.b.send(pair.a.id, 10);
    ASSERT_TRUE(pair.delivers());
    pair.pass(400ms);
    EXPECT_EQ(pair.network.connections(), 1U);
    EXPECT_LE(pair.network.dialled.size(), 4U);
  }
}

TEST(Channel, PingPongCostsOneWriteAFrame) {
  Pair pair;
  pair.link();
  pair.a.on_frame = [&](PeerId from) { pair.a.send(from, 16); };
  pair.b.on_frame = [&](PeerId from) { pair.b.send(from, 16); };
  pair.network.writes = pair.network.written = 0;
  pair.b.send(pair.a.id, 16);
  pair.pass(1s);
  const std::size_t frames = pair.a.sent[pair.b.id] - 1 + pair.b.sent[pair.a.id];
  EXPECT_GT(frames, 900U);
  EXPECT_EQ(pair.network.writes, frames);
  EXPECT_EQ(pair.network.written, frames * 32);
  EXPECT_LE(pair.a.board->backlog(pair.b.id), 32U);
}

TEST(Channel, OneWayTrafficIsAcknowledgedUnasked) {
  Pair pair;
  pair.link();
  const auto acknowledged = [&] { return pair.a.board->backlog(pair.b.id) == 0; };
  EXPECT_FALSE(acknowledged());
  EXPECT_TRUE(pair.within(250ms, acknowledged));
  pair.a.send(pair.b.id, 256 * limits::kKiB);
  EXPECT_TRUE(pair.within(5ms, acknowledged));
  const std::size_t writes = pair.network.writes;
  pair.pass(1s);
  EXPECT_EQ(pair.network.writes, writes) << "receipts must not call for receipts";
}

TEST(Channel, IsSettledOnlyOnceTheListenerHasTheFrames) {
  Pair pair;
  pair.link();
  pair.asleep = {pair.b.id};
  pair.a.send(pair.b.id, 5);
  EXPECT_FALSE(pair.within(5s, [&] { return pair.a.board->settled(pair.b.id); }));
  EXPECT_TRUE(pair.a.board->settled(PeerId{77}));
  pair.asleep.clear();
  EXPECT_TRUE(pair.within(3ms, [&] { return pair.a.board->settled(); }));
  EXPECT_TRUE(pair.delivered() && pair.a.undisturbed());
}

TEST(Channel, TheDiallingEndReopensALinkForTheOthersFrames) {
  Pair pair;
  pair.link();
  pair.pass(1s);
  pair.b.board->reset_links();
  pair.b.send(pair.a.id, 10);
  EXPECT_TRUE(pair.delivers(20ms));
}

TEST(Channel, GivesMemoryBackAfterAHugeFrame) {
  Outbound out;
  Inbound in;
  const Bytes huge(8 * limits::kMiB);
  const Header header{.size = static_cast<std::uint32_t>(huge.size())};
  out.append(header, huge);
  while (!out.all_written()) {
    const auto room = in.room();
    const std::size_t size = std::min(room.size(), out.unwritten()[0].size());
    std::memcpy(room.data(), out.unwritten()[0].data(), size);
    in.filled(size);
    out.wrote(size);
  }
  ASSERT_TRUE(in.take(header) && out.acknowledge(in.taken()));
  for (const bool kept : {true, false}) {
    in.tidy();
    out.tidy();
    EXPECT_EQ(in.capacity() > limits::kMiB, kept);
    EXPECT_EQ(out.capacity() > limits::kMiB, kept);
  }
}

}  // namespace
}  // namespace standfast::channel
