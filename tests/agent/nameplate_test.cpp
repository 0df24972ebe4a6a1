#include <gtest/gtest.h>

#include <string>

#include "agent/requests.hpp"

namespace standfast::agent {
namespace {

TEST(Nameplate, NeedsAName) {
  const std::string line = "0: 2 0 0 1 1 7 @" + Nameplate{"5fc", 1, ""}.socket();
  EXPECT_TRUE(Nameplate::read(line + "train.py").has_value());
  EXPECT_FALSE(Nameplate::read(line).has_value());
  EXPECT_FALSE(Nameplate::read(line + "\nrest").has_value());
}

}  // namespace
}  // namespace standfast::agent
