#include "base/text.hpp"

#include <gtest/gtest.h>

namespace standfast {
namespace {

using namespace std::chrono_literals;

TEST(Text, NamesRanksInRuns) {
  EXPECT_EQ(name_ranks(std::vector{Rank{3}}), "rank 3");
  EXPECT_EQ(name_ranks(std::vector{Rank{0}, Rank{1}, Rank{2}, Rank{5}, Rank{7}, Rank{8}}),
            "ranks 0-2, 5, 7-8");
}

TEST(Text, ReadsNoTimeAsZero) { EXPECT_EQ(parse_duration("1e-30").value(), 1ns); }

TEST(Text, ReadsTimesAsPeopleTypeThem) {
  for (const char* text :
       {"3", "3s", "3S", " 3 s ", "3.0sec", "3000ms", "3000 MS", "0.05m", "0.05min", "\t3s\r\n",
        "3 Seconds", "3secs", "3000msec", "0.05 minutes"}) {
    EXPECT_EQ(parse_duration(text).value(), 3s) << text;
  }
  for (const char* text : {"48h", "48 hours", "48hrs", "2d", "2 days"})
    EXPECT_EQ(parse_duration(text).value(), 48h) << text;
  EXPECT_EQ(parse_duration("1e30").value(), kForever);
  for (const char* text :
       {"", "s", "0", "-1s", "3x", "1,5s", "nan", "3s4", "3ss", "1h30m", "10:00"}) {
    EXPECT_FALSE(parse_duration(text).ok()) << text;
  }
}

}  // namespace
}  // namespace standfast
