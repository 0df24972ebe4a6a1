#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <utility>

namespace standfast::sim {

/// STANDFAST_TEST_SEEDS is "FIRST-LAST", or one seed.
inline std::pair<std::uint64_t, std::uint64_t> chosen_seeds(const char* otherwise) {
  const char* chosen = std::getenv("STANDFAST_TEST_SEEDS");
  std::istringstream text(chosen != nullptr ? chosen : otherwise);
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  char dash = 0;
  EXPECT_TRUE(text >> first) << "STANDFAST_TEST_SEEDS is not FIRST-LAST";
  return {first, text >> dash >> last ? last : first};
}

}  // namespace standfast::sim
