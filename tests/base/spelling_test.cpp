#include "base/spelling.hpp"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace standfast {
namespace {

std::string meant(std::string_view typed) {
  static const std::vector<std::string> known{"--seed", "--spares", "--timeout", "--join-timeout",
                                              "--rejoin-timeout"};
  const std::string* found = nearest(typed, known);
  return found == nullptr ? "" : *found;
}

TEST(Spelling, APlainWordHasNoCapitalsAndNoSpaceAroundIt) {
  EXPECT_EQ(plain(" \tTCP\r\n"), "tcp");
  EXPECT_EQ(plain("Two Wörds"), "two wörds");
  EXPECT_EQ(plain(" \n"), "");
}

TEST(Spelling, TheNearestWordIsMeant) {
  for (const char* typed :
       {"--spare", "--sparse", "--sspares", "--spores", "-spares", "SPARES", "--spa"})
    EXPECT_EQ(meant(typed), "--spares") << typed;
  EXPECT_EQ(meant("--JOIN_TIMOUT"), "--join-timeout");
  EXPECT_EQ(meant("--rejoin-timeot"), "--rejoin-timeout");
  EXPECT_EQ(meant("--rejoin"), "--rejoin-timeout");
}

TEST(Spelling, NoWordIsMeantIfNoneIsNear) {
  for (const char* typed : {"", "-", "-s", "--se", "--bogus", "--spend-less"})
    EXPECT_EQ(meant(typed), "") << typed;
}

}  // namespace
}  // namespace standfast
