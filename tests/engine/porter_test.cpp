// Operations on windows, and triggers.

#include <gmock/gmock.h>

#include "engine/mail_rig.hpp"

namespace standfast::engine {
namespace {

using ::testing::EndsWith;
using Kind = Access::Kind;
using Words = std::vector<std::int64_t>;
using namespace std::chrono_literals;

constexpr std::size_t kWords = 100'000;  // Three times what a lane holds.

/// A request with its own data.
struct Errand {
  Errand(Kind kind, Words operands, std::size_t fetched, Access access, const Shape& shape)
      : input(std::move(operands)),
        output(fetched),
        request({kind, input, output, access.rank, access.offset, access.op, access.options}, shape,
                {Rank{}, 3}) {}

  [[nodiscard]] bool succeeded() const { return request.is_done() && request.status.ok(); }
  [[nodiscard]] std::string error() const { return request.status.error().message(); }

  Words input;
  Words output;
  Request request;
};

class Windows : public MailRig {
 protected:
  Windows() {
    for (std::size_t rank = 0; rank < 3; ++rank) {
      memory[rank].resize(kWords);
      landed[rank] = std::make_shared<Tally>();
      exposed[rank] =
          std::make_shared<Exposure>(memory[rank], landed[rank], std::make_shared<Tally>());
      windows[rank].add(shape_.key, {exposed[rank]});
      ranks[rank].serve();
    }
  }

  /// From rank 0.
  Errand& issue(Kind kind, Words operands, std::size_t fetched, Access access, Ties ties = {}) {
    Errand& errand = errands_.emplace_back(kind, std::move(operands), fetched, access, shape_);
    errand.request.ties = std::make_shared<Ties>(std::move(ties));
    ranks[0].submit(errand.request);
    return errand;
  }
  Errand& put(Words words, Access access, Ties ties = {}) {
    return issue(Kind::put, std::move(words), 0, access, std::move(ties));
  }
  Errand& flush(int rank) { return issue(Kind::flush, {}, 0, {.rank = rank}); }

  /// One rank or one link does a little.
  void step() {
    const std::size_t choice = random() % 6;
    for (std::size_t left = 1 + (random() % 8); left > 0; --left) {
      static_cast<void>(choice < 3 ? ranks[choice].poll() : wires[choice - 3]->deliver());
    }
  }

  std::array<Words, 3> memory;
  std::array<std::shared_ptr<Tally>, 3> landed;
  std::array<std::shared_ptr<Exposure>, 3> exposed;
  const std::shared_ptr<Tally> counter = std::make_shared<Tally>();

 private:
  Shape shape_{7, DataType::int64, 8, {kWords, kWords, kWords}};
  std::deque<Errand> errands_;
};

INSTANTIATE_TEST_SUITE_P(OnHosts, Windows, ::testing::Values(Hosts{1, 1, 1}, Hosts{1, 2, 3}));

TEST_P(Windows, RandomOperationsTakeEffectInOrderAndAreCountedOnce) {
  slow_down();
  Words model(kWords);
  std::vector<std::pair<const Errand*, Words>> expected;
  std::uint64_t writes = 0;
  for (int round = 0; round < 400; ++round) {
    const auto kind = static_cast<Kind>(random() % 5);
    const std::size_t count = kind > Kind::get ? 1 : random() % (random() % 8 == 0 ? kWords : 9);
    const std::size_t offset = random() % std::min<std::size_t>(16, kWords - count);
    const std::span range = std::span(model).subspan(offset, count);
    const Words before(range.begin(), range.end());
    Words operands(kind == Kind::get ? 0 : count);
    std::ranges::generate(operands, [&] { return static_cast<std::int64_t>(random() % 2); });
    if (kind == Kind::put) std::ranges::copy(operands, range.begin());
    if (kind == Kind::accumulate || kind == Kind::fetch_add)
      std::ranges::transform(range, operands, range.begin(), std::plus());
    if (kind == Kind::compare_swap) {
      operands.push_back(round);
      if (range[0] == operands[0]) range[0] = round;
    }
    const bool is_write = kind <= Kind::accumulate;
    writes += is_write ? 1 : 0;
    expected.emplace_back(&issue(kind, operands, is_write ? 0 : count,
                                 {.rank = 1, .offset = offset}, {.remote = counter}),
                          is_write ? Words() : before);
    step();
    ASSERT_LE(counter->read().value, landed[1]->read().value);
  }
  const Errand& flushed = flush(1);
  while (!flushed.request.is_done()) step();
  EXPECT_TRUE(flushed.succeeded());
  EXPECT_EQ(memory[1], model);
  EXPECT_EQ(landed[1]->read().value, writes);
  EXPECT_EQ(counter->read().value, writes);
  for (const auto& [errand, output] : expected) {
    ASSERT_TRUE(errand->succeeded());
    ASSERT_EQ(errand->output, output);
  }
}

TEST_P(Windows, AWriteIsCountedOnlyWhenItsLastPieceHasLanded) {
  slow_down();
  put(Words(kWords, 5), {.rank = 1, .options = {.immediate = 9}});
  bool seen_in_part = false;
  while (landed[1]->read().value == 0) {
    ASSERT_FALSE(exposed[1]->take_notice());
    seen_in_part = seen_in_part || memory[1][0] == 5;
    step();
  }
  EXPECT_TRUE(seen_in_part);
  EXPECT_EQ(memory[1], Words(kWords, 5));
  EXPECT_EQ(exposed[1]->take_notice(), (Notice{0, 9}));
}

TEST_P(Windows, AnAtomicOperationIsAppliedBeforeItIsAnswered) {
  const Errand& added = issue(Kind::fetch_add, {5}, 1, {.rank = 1});
  wires[1]->observer = [&] { EXPECT_EQ(memory[1][0], 5); };
  settle();
  EXPECT_TRUE(added.succeeded());
  EXPECT_EQ(added.output, Words{0});
}

TEST_P(Windows, AFlushFollowsTheWritesThatHaveJustBeenTriggered) {
  put({4}, {.rank = 1}, {.trigger = counter, .threshold = 1});
  put({4}, {.rank = 2}, {.trigger = counter, .threshold = 2});
  counter->add(1);
  EXPECT_FALSE(flush(1).request.is_done());
  counter->add(1);
  EXPECT_THAT(ranks[0].targets(), ::testing::ElementsAre(Rank{1}, Rank{2}));
  settle();
}

TEST_P(Windows, OfWritesAroundACloseExactlyTheLaterOnesFail) {
  put({1}, {.rank = 1}, {.remote = counter});
  ranks[1].poll();
  windows[1].remove(7, *exposed[1]);
  slow_down();
  put({2}, {.rank = 1}, {.remote = counter});
  put({3}, {.rank = 1}, {.remote = counter});
  const Errand& fetched = issue(Kind::get, {}, kWords, {.rank = 1});
  const Errand& flushed = flush(1);
  settle();
  EXPECT_EQ(memory[1][0], 1);
  EXPECT_EQ(counter->read().value, 1);
  EXPECT_EQ(counter->read().errors, 2);
  for (const Errand* errand : {&fetched, &flushed, &std::as_const(put({4}, {.rank = 1}))})
    EXPECT_THAT(errand->error(), EndsWith("rank 1 has closed the window"));
}

TEST_P(Windows, WhatALostTargetHadAppliedStaysASuccess) {
  put({1}, {.rank = 1}, {.remote = counter});
  put({1}, {.rank = 2}, {.remote = counter});
  ranks[1].poll();
  ranks[2].poll();
  put({2}, {.rank = 2}, {.remote = counter});
  const Errand& fetched = issue(Kind::get, {}, 1, {.rank = 2});
  const Errand& large = put(Words(kWords), {.rank = 2}, {.remote = counter});
  lose(0, 1, true);
  lose(0, 2, false);
  EXPECT_TRUE(flush(1).succeeded());
  for (const Errand* errand : {&fetched, &large, &std::as_const(flush(2))})
    EXPECT_THAT(errand->error(), EndsWith("it is gone"));
  EXPECT_EQ(counter->read().value, 2);
  EXPECT_EQ(counter->read().errors, 2);
}

TEST_P(Windows, AGetThatHasTimedOutWritesNothingLater) {
  memory[1][0] = 6;
  Errand& late = issue(Kind::get, {}, 1, {.rank = 1});
  EXPECT_FALSE(ranks[0].cancel(late.request, {ErrorKind::aborted, "cancelled", {}}));
  for (const Duration time : {0s, 60s}) ranks[0].check_deadlines(Instant(time));
  ranks[0].expire({GroupId{1}, told.at(0).id, {ErrorKind::timeout, "late", {}}});
  EXPECT_EQ(late.error(), "get from rank 1 at offset 0 on group \"g\" failed: late");
  const Errand& next = issue(Kind::get, {}, 2, {.rank = 1});
  settle();
  EXPECT_EQ(late.output, Words{0});
  EXPECT_EQ(next.output, (Words{6, 0}));
}

TEST_P(Windows, NoticesThatNobodyTakesHoldTheWriterBack) {
  const std::uint64_t all = limits::kNotices + 10;
  for (std::uint64_t index = 0; index < all; ++index) {
    put({}, {.rank = 1, .options = {.immediate = index}});
    if (index % 1000 == 0) settle();
  }
  settle();
  EXPECT_EQ(landed[1]->read().value, limits::kNotices);
  for (std::uint64_t index = 0; index < all; ++index) {
    if (index == 10) settle();
    ASSERT_EQ(exposed[1]->take_notice(), (Notice{0, index}));
  }
}

TEST_P(Windows, TriggersFireByThresholdAndReadTheirInputThen) {
  Errand& third = put({3}, {.rank = 1}, {.trigger = counter, .threshold = 3});
  put({2}, {.rank = 1}, {.trigger = counter, .threshold = 2});
  Errand& dropped = put({9}, {.rank = 1}, {.trigger = counter, .threshold = 3});
  EXPECT_TRUE(ranks[0].cancel(dropped.request, {ErrorKind::aborted, "cancelled", {}}));
  counter->add(1);
  settle();
  EXPECT_EQ(landed[1]->read().value, 0);
  third.input[0] = 30;
  counter->add(5);
  counter->set({});
  settle();
  EXPECT_EQ(landed[1]->read().value, 2);
  EXPECT_EQ(memory[1][0], 30);
}

TEST_P(Windows, ATriggerEndsAtADeadlineALossOrAnError) {
  const Ties never{.trigger = counter, .threshold = 2};
  const Errand& late = put({1}, {.rank = 1, .options = {.timeout = 1s}}, never);
  const Errand& orphan = put({1}, {.rank = 2}, never);
  const Errand& last = put({1}, {.rank = 1}, never);
  counter->add(1);
  for (const Duration time : {0s, 1s}) ranks[0].check_deadlines(Instant(time));
  lose(0, 2, false);
  settle();
  EXPECT_THAT(late.error(), EndsWith("its trigger's counter had reached 1 of 2 after 1 s"));
  EXPECT_THAT(orphan.error(), EndsWith("it is gone"));
  EXPECT_FALSE(last.request.is_done());
  counter->count(Error(ErrorKind::timeout, "too late"));
  settle();
  EXPECT_THAT(last.error(), EndsWith("its trigger failed: too late"));
  EXPECT_EQ(landed[1]->read().value, 0);
}

}  // namespace
}  // namespace standfast::engine
