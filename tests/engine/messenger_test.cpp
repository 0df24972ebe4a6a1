// Messengers on one thread, over memory of their own, so that each test decides who runs when.

#include "engine/messenger.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "transport/shm/stock.hpp"

namespace standfast::engine {
namespace {

using ::testing::EndsWith;
using namespace std::chrono_literals;

constexpr std::size_t kLarge = 3 * transport::Lane::kRingBytes + 5;

/// A message with its own data.
struct Letter {
  Letter(Bytes bytes, int to, std::uint64_t tag)
      : data(std::move(bytes)), message(data, to, tag, {}, {Rank{}, 3}) {}
  Letter(wire::Kind kind, std::size_t room, const Match& match)
      : data(room), message(kind, data, match, {}, {Rank{}, 3}) {}

  [[nodiscard]] bool succeeded() const { return message.is_done() && message.status.ok(); }
  [[nodiscard]] std::string error() const { return message.status.error().message(); }

  Bytes data;
  Message message;
};

class Messages : public ::testing::Test {
 protected:
  Messages() {
    for (const Rank rank : all_ranks(3)) {
      scopes_.push_back(
          {"g", all_ranks(3), {rank, 3}, 60s, &log_, [this](const wire::FromRank& late) {
             told.push_back(std::get<wire::Late>(late));
           }});
      ranks.emplace_back(
          scopes_.back(), GroupId{1},
          transport::shm::attach_mail(stock_.get(GroupId{1}, 3, true).value().duplicate(), 3)
              .value());
    }
  }

  Letter& send(int from, int to, std::uint64_t tag, std::size_t bytes) {
    Bytes data(bytes);
    std::ranges::generate(data, [&] { return static_cast<std::byte>(random()); });
    return submit(from, letters_.emplace_back(std::move(data), to, tag));
  }
  Letter& recv(int rank, const Match& match, std::size_t room) {
    return submit(rank, letters_.emplace_back(wire::Kind::recv, room, match));
  }
  Letter& probe(int rank, const Match& match) {
    return submit(rank, letters_.emplace_back(wire::Kind::probe, 0, match));
  }
  bool cancel(int rank, Letter& letter) {
    return ranks[rank].cancel(letter.message, {ErrorKind::aborted, "cancelled", {}});
  }
  void lose(int told_rank, int lost, bool clean) {
    ranks[told_rank].depart(
        {GroupId{1}, Rank{lost}, clean, {ErrorKind::peer_failed, "it is gone", {Rank{lost}}}});
  }
  void settle() {
    while (std::ranges::count_if(ranks, [](Messenger& rank) { return rank.poll(); }) > 0) {
    }
  }

  std::mt19937_64 random{1};
  std::vector<wire::Late> told;
  std::deque<Messenger> ranks;

 private:
  Letter& submit(int rank, Letter& letter) {
    ranks[rank].submit(letter.message);
    return letter;
  }

  transport::shm::Stock stock_;
  wire::FlightLog log_{};
  std::deque<Scope> scopes_;
  std::deque<Letter> letters_;
};

TEST_F(Messages, KeepTheirOrderAndBytesAtEverySizeAndTiming) {
  const std::array<std::size_t, 8> sizes{0,         1,     32, 33, kWholeBytes, kWholeBytes + 1,
                                         32 * 1024, kLarge};
  std::vector<Letter*> sent;
  std::vector<Letter*> received;
  while (received.size() < 150) {
    const std::uint64_t choice = random() % 8;
    if (choice == 0 && sent.size() < 150)
      sent.push_back(&send(0, 1, random(), sizes[random() % sizes.size()]));
    if (choice == 1) received.push_back(&recv(1, {.ignore = kAnyTag}, kLarge));
    if (choice > 1) ranks[choice % 2].poll();
  }
  while (sent.size() < 150) sent.push_back(&send(0, 1, random(), sizes[random() % sizes.size()]));
  settle();
  for (std::size_t i = 0; i < sent.size(); ++i) {
    ASSERT_TRUE(sent[i]->succeeded() && received[i]->succeeded()) << i;
    EXPECT_EQ(received[i]->message.envelope,
              (Envelope{0, sent[i]->message.tag, sent[i]->data.size()}));
    received[i]->data.resize(sent[i]->data.size());
    EXPECT_TRUE(received[i]->data == sent[i]->data) << i;
  }
}

TEST_F(Messages, OnlySmallOnesAreSentWithoutAReceive) {
  EXPECT_TRUE(send(0, 1, 0, kWholeBytes).succeeded());
  const Letter& large = send(0, 1, 0, kWholeBytes + 1);
  settle();
  EXPECT_FALSE(large.message.is_done());
}

TEST_F(Messages, MatchBySourceTagAndMask) {
  constexpr std::uint64_t kHigh = 1ULL << 63U;
  send(0, 1, 0x15, 1);
  send(2, 1, kHigh | 0x25, 2);
  send(2, 1, 0x25, 3);
  send(1, 1, 0x27, 4);
  const auto bytes_of = [&](const Match& match) {
    const Letter& letter = recv(1, match, 9);
    settle();
    return letter.succeeded() ? letter.message.envelope.bytes : 0;
  };
  EXPECT_EQ(bytes_of({.tag = 0x25}), 3);
  EXPECT_EQ(bytes_of({1, 0x20, 0x0F}), 4);
  EXPECT_EQ(bytes_of({2, 0x25, kHigh}), 2);
  EXPECT_EQ(bytes_of({2, 0x15}), 0);
}

TEST_F(Messages, AProbeLeavesTheMessage) {
  for (const std::size_t bytes : {std::size_t{5}, kLarge}) {
    const Letter& early = probe(1, {.tag = 7});
    const Letter& sent = send(0, 1, 7, bytes);
    settle();
    EXPECT_EQ(early.message.envelope, (Envelope{0, 7, bytes}));
    EXPECT_TRUE(probe(1, {.tag = 7}).succeeded());
    const Letter& received = recv(1, {.tag = 7}, bytes);
    settle();
    EXPECT_TRUE(received.data == sent.data);
  }
}

TEST_F(Messages, TruncationIsAnErrorThatUsesTheMessageUpAndWritesNothing) {
  for (const std::size_t bytes : {std::size_t{5}, kLarge}) {
    const Letter& sent = send(0, 1, 7, bytes);
    const Letter& next = send(0, 1, 7, 4);
    const Letter& cut = recv(1, {0, 7}, 4);
    const Letter& whole = recv(1, {0, 7}, 4);
    settle();
    EXPECT_EQ(cut.error(), "recv from rank 0 with tag 7 on group \"g\" failed: the message has " +
                               std::to_string(bytes) + " bytes, and the buffer only 4");
    EXPECT_EQ(cut.data, Bytes(4));
    EXPECT_TRUE(sent.succeeded());
    EXPECT_EQ(whole.data, next.data);
  }
}

TEST_F(Messages, WhatIsCancelledIsNeverMatched) {
  Letter& unwanted = recv(1, {}, kLarge);
  EXPECT_TRUE(cancel(1, unwanted));
  Letter& withdrawn = send(0, 1, 0, kLarge);
  probe(1, {});
  settle();
  EXPECT_TRUE(cancel(0, withdrawn)) << "although the receiver has seen it";
  Letter& sent = send(0, 1, 0, kLarge);
  Letter& received = recv(1, {}, kLarge);
  ranks[1].poll();
  EXPECT_FALSE(cancel(0, sent));
  EXPECT_FALSE(cancel(1, received));
  settle();
  EXPECT_TRUE(received.data == sent.data);
  EXPECT_THAT(withdrawn.error(), EndsWith("cancelled"));
}

TEST_F(Messages, AFastSenderIsHeldBackAndLosesNothing) {
  recv(1, {.tag = kAnyTag}, 0);  // It keeps the receiver reading, and matches nothing.
  std::vector<Letter*> sent;
  sent.reserve(6000);
  for (std::uint64_t tag = 0; tag < 6000; ++tag) sent.push_back(&send(0, 1, tag, 1000));
  settle();
  const std::size_t whole = kUnreceivedBytes / weight_of(1000);
  EXPECT_EQ(std::ranges::count_if(sent, &Letter::succeeded), whole);
  EXPECT_TRUE(probe(1, {.tag = whole + transport::Lane::kOffers - 1}).succeeded());
  EXPECT_FALSE(probe(1, {.tag = whole + transport::Lane::kOffers}).succeeded());
  for (const Letter* letter : sent) {
    const Letter& received = recv(1, {.tag = letter->message.tag}, 1000);
    settle();
    ASSERT_TRUE(received.data == letter->data);
  }
}

TEST_F(Messages, ADeathFailsWhatNeedsTheDeadAndNothingElse) {
  const Letter& last_words = send(0, 1, 1, 8);
  send(0, 1, 2, kLarge);
  send(0, 1, 3, kLarge);
  const std::array doomed{&recv(1, {0, 2}, kLarge), &recv(1, {0, 9}, 8), &recv(1, {.tag = 9}, 8),
                          &send(1, 0, 0, kLarge)};
  const Letter& other = recv(1, {2, 0}, 8);
  ranks[1].poll();
  ranks[0].poll();
  lose(1, 0, false);
  for (const Letter* letter : doomed)
    EXPECT_THAT(letter->message.status.error().ranks(), ::testing::ElementsAre(0));
  EXPECT_EQ(recv(1, {0, 1}, 8).data, last_words.data);
  EXPECT_THAT(recv(1, {0, 3}, kLarge).error(), EndsWith("it is gone"));
  EXPECT_THAT(send(1, 0, 0, 1).error(), EndsWith("it is gone"));
  send(2, 1, 0, 8);
  ranks[1].poll();
  EXPECT_TRUE(other.succeeded());
}

TEST_F(Messages, AReceiveFromAnyOutlastsCleanLeavesUntilTheLast) {
  const Letter& waiting = recv(1, {}, 8);
  lose(1, 0, true);
  EXPECT_FALSE(waiting.message.is_done());
  lose(1, 2, true);
  EXPECT_THAT(waiting.error(), EndsWith("it is gone"));
}

TEST_F(Messages, ALongWaitIsWarnedOfAndThenWithdrawn) {
  const Letter& waiting = recv(1, {2, 0}, 8);
  for (const Duration time : {0s, 29s, 30s, 59s, 60s, 61s}) ranks[1].check_deadlines(Instant(time));
  ASSERT_EQ(told.size(), 2);
  EXPECT_EQ(told[0].need, wire::Late::Need::warning);
  EXPECT_THAT(told[1].absent, ::testing::ElementsAre(Rank{2}));
  ranks[1].expire({GroupId{1}, told[1].id, {ErrorKind::timeout, "late", {}}});
  EXPECT_EQ(waiting.message.status.error().kind(), ErrorKind::timeout);
  EXPECT_FALSE(ranks[1].busy());
}

}  // namespace
}  // namespace standfast::engine
