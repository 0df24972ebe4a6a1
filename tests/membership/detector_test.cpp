#include "membership/detector.hpp"

#include <gtest/gtest.h>

namespace standfast::membership {
namespace {

using namespace std::chrono_literals;

TEST(Detector, FindsACounterThatStandsStillForTheTimeout) {
  Detector detector(3s);
  EXPECT_FALSE(detector.silent(Instant(10s), 0));
  EXPECT_FALSE(detector.silent(Instant(12s), 1));
  EXPECT_FALSE(detector.silent(Instant(14999ms), 1));
  EXPECT_TRUE(detector.silent(Instant(15s), 1));
}

TEST(Detector, DoesNotCountItsOwnPause) {
  AwakeClock clock = watcher_clock(3s);
  Detector detector(3s);
  EXPECT_FALSE(detector.silent(clock.advance(0s), 5));
  Duration reading = 1h;
  int checks = 0;
  while (!detector.silent(clock.advance(reading), 5)) {
    reading += beat_interval(3s);
    ++checks;
  }
  EXPECT_EQ(checks, 10) << "the hour should count as two of the twelve beats";
}

}  // namespace
}  // namespace standfast::membership
