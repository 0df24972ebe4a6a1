#include "agent/injection.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <utility>

namespace standfast::agent {
namespace {

constexpr std::size_t kRanks = 4;

TEST(Injection, OnlyTheKindAndTheRankAreNeeded) {
  const Injection injection = parse_injection("kill:rank=3", kRanks).value();
  EXPECT_EQ(injection.kind, Injection::Kind::kill);
  EXPECT_EQ(injection.rank, Rank{3});
  EXPECT_EQ(injection.point, wire::Point::idle);
  EXPECT_FALSE(injection.step);
}

TEST(Injection, OrderCaseAndSpacesDoNotMatter) {
  const char* const text = " Slow: for=250 ms, AT=update, step = 40, rank=0";
  const Injection injection = parse_injection(text, kRanks).value();
  EXPECT_EQ(injection.kind, Injection::Kind::slow);
  EXPECT_EQ(injection.rank, Rank{0});
  EXPECT_EQ(injection.point, wire::Point::update);
  EXPECT_EQ(injection.step, Step{40});
  EXPECT_EQ(injection.delay, std::chrono::milliseconds(250));
  EXPECT_EQ(injection.text, text);
  EXPECT_EQ(parse_injection("RESET_LINK:rank=0", kRanks).value().kind, Injection::Kind::reset_link);
}

TEST(Injection, AMistakeIsRefusedWithItsReason) {
  for (const auto& [text, reason] : {
           std::pair{"", "not one of kill, freeze, slow"},
           {"melt:rank=1", "'melt' is not one of kill, freeze, slow"},
           {"kill", "it needs a rank"},
           {"kill:step=3", "it needs a rank"},
           {"kill:rank", "rank needs a whole number"},
           {"kill:rank=4", "no rank 4; the last is 3"},
           {"kill:rank=-1", "not '-1'"},
           {"kill:rank=1x", "not '1x'"},
           {"kill:rank=1,step=99999999999999999999", "step needs a whole number"},
           {"kill:rank=1,rank=2", "rank is given twice"},
           {"kill:rank=1,when=3", "'when' is not one of rank, step, at, for"},
           {"kill:rank=1,at=lunch", "not one of idle, collective, update, repair"},
           {"freeze:rank=1,for=1s", "only slow takes for="},
           {"slow:rank=1,for=long", "'long' is not a time"},
       }) {
    const Result<Injection> parsed = parse_injection(text, kRanks);
    ASSERT_FALSE(parsed.ok()) << text;
    EXPECT_THAT(parsed.error().message(), testing::StartsWith(std::string("--inject ") + text));
    EXPECT_THAT(parsed.error().message(), testing::HasSubstr(reason));
  }
}

}  // namespace
}  // namespace standfast::agent
