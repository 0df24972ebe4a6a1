#include "wire/flight_log.hpp"

#include <gtest/gtest.h>

namespace standfast::wire {
namespace {

FlightLog::Entry barrier(std::uint64_t sequence) {
  return {.number = sequence, .group = FlightLog::shorten("world")};
}

TEST(FlightLog, SaysWhatTheRankIsDoing) {
  FlightLog log{};
  EXPECT_EQ(log.activity(), "has not communicated yet");
  const std::uint64_t first =
      log.begin({.kind = Kind::recv, .peer = 2, .number = 9, .group = FlightLog::shorten("pair")});
  const std::uint64_t second = log.begin(barrier(1));
  EXPECT_EQ(log.activity(), "is in recv from rank 2 with tag 9 on group \"pair\"");
  log.end(first, true);
  log.end(second, false);
  EXPECT_EQ(log.activity(), "is in its own code, after barrier #1 on group \"world\"");
  EXPECT_EQ(log.history().at(1), "barrier #1 on group \"world\": failed");
}

TEST(FlightLog, OnlyTheLatestEntryCanBeRenumbered) {
  FlightLog log{};
  const std::uint64_t first = log.begin(barrier(1));
  EXPECT_TRUE(log.renumber(first, 2));
  log.begin(barrier(3));
  EXPECT_FALSE(log.renumber(first, 4));
  EXPECT_EQ(log.history().at(0), "barrier #2 on group \"world\": pending");
}

TEST(FlightLog, KeepsTheLastAndALateEndSpoilsNone) {
  FlightLog log{};
  const std::uint64_t old = log.begin(barrier(0));
  for (std::uint64_t sequence = 1; sequence <= FlightLog::kEntries; ++sequence)
    log.begin(barrier(sequence));
  log.end(old, true);
  EXPECT_EQ(log.history().size(), FlightLog::kEntries);
  EXPECT_EQ(log.history().back(), "barrier #64 on group \"world\": pending");
}

}  // namespace
}  // namespace standfast::wire
