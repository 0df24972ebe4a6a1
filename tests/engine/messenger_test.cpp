#include "engine/messenger.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "engine/mail_rig.hpp"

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

class Messages : public MailRig {
 protected:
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

 private:
  Letter& submit(int rank, Letter& letter) {
    ranks[rank].submit(letter.message);
    return letter;
  }

  std::deque<Letter> letters_;
};

INSTANTIATE_TEST_SUITE_P(Hosts, Messages,
                         ::testing::Values(Hosts{0, 0, 0}, Hosts{0, 1, 2}, Hosts{0, 1, 1}));

TEST_P(Messages, KeepTheirOrderAndBytesAtEverySizeAndTiming) {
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

TEST_P(Messages, APieceThatNobodyAskedForIsDropped) {
  if (const std::shared_ptr<transport::Lanes>& copy = wires[0]->own[1]) {
    transport::Outlet(copy->out, *wires[0], Rank{1})
        .write({.kind = transport::Frame::Kind::piece, .payload = 8}, Bytes(8));
  }
  const Letter& sent = send(0, 1, 0, 8);
  const Letter& received = recv(1, {}, 8);
  settle();
  EXPECT_TRUE(received.succeeded() && received.data == sent.data);
}

TEST_P(Messages, OnlySmallOnesAreSentWithoutAReceive) {
  EXPECT_TRUE(send(0, 1, 0, kWholeBytes).succeeded());
  const Letter& large = send(0, 1, 0, kWholeBytes + 1);
  settle();
  EXPECT_FALSE(large.message.is_done());
}

TEST_P(Messages, MatchBySourceTagAndMask) {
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

TEST_P(Messages, AProbeLeavesTheMessage) {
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

TEST_P(Messages, TruncationIsAnErrorThatUsesTheMessageUpAndWritesNothing) {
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

TEST_P(Messages, WhatIsCancelledIsNeverMatched) {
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

TEST_P(Messages, ThatAreNotCancelledMatchAsIfTheOthersHadNeverBeenSent) {
  slow_down();
  for (int round = 0; round < 100; ++round) {
    std::vector<Letter*> sent;
    std::vector<Letter*> received;
    while (sent.size() < 8) {
      const std::uint64_t choice = random() % 24;
      if (choice == 0) sent.push_back(&send(0, 1, random() % 2, random() % 3 * kWholeBytes));
      if (choice == 1)
        received.push_back(
            &recv(1, {.tag = random() % 2, .ignore = random() % 2}, 2 * kWholeBytes));
      if (choice == 2 && !sent.empty()) cancel(0, *sent[random() % sent.size()]);
      if (choice > 2) (choice % 4 < 2 ? ranks[choice % 2].poll() : wires[choice % 2]->deliver());
    }
    std::erase_if(sent, [](Letter* each) { return each->message.is_done() && !each->succeeded(); });
    for (std::size_t more = 0; more < sent.size(); ++more)
      received.push_back(&recv(1, {.ignore = kAnyTag}, 2 * kWholeBytes));
    settle();
    for (Letter* letter : received) {
      const auto due = std::ranges::find_if(sent, [&](const Letter* each) {
        return letter->message.matches({0, each->message.tag, 0});
      });
      if (due == sent.end()) {
        ASSERT_TRUE(cancel(1, *letter)) << round;
        continue;
      }
      letter->data.resize(letter->message.envelope.bytes);
      ASSERT_TRUE(letter->succeeded() && (*due)->succeeded() && letter->data == (*due)->data)
          << round;
      sent.erase(due);
    }
  }
}

TEST_P(Messages, ThatBothEndsGiveUpAtOnceAreNotWaitedFor) {
  Letter& sent = send(0, 1, 0, kLarge);
  slow_down();
  EXPECT_TRUE(cancel(0, sent));
  Letter& received = recv(1, {}, kLarge);
  ranks[1].poll();
  cancel(1, received);
  settle();
  EXPECT_THAT(received.error(), EndsWith("cancelled"));
}

TEST_P(Messages, AFastSenderIsHeldBackAndLosesNothing) {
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

TEST_P(Messages, ADeathFailsWhatNeedsTheDeadAndNothingElse) {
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

TEST_P(Messages, AReceiveFromAnyOutlastsCleanLeavesUntilTheLast) {
  const Letter& waiting = recv(1, {}, 8);
  lose(1, 0, true);
  EXPECT_FALSE(waiting.message.is_done());
  lose(1, 2, true);
  EXPECT_THAT(waiting.error(), EndsWith("it is gone"));
}

TEST_P(Messages, ALongWaitIsWarnedOfAndThenWithdrawn) {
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
