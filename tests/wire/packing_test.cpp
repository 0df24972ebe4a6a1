#include "wire/packing.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>

namespace standfast::wire {
namespace {

TEST(Packing, RefusesARealNumberThatItCouldNotWriteAgain) {
  EXPECT_EQ(decode<double>(encode(0.25)).value(), 0.25);
  EXPECT_FALSE(decode<double>(encode(std::numeric_limits<std::uint64_t>::max())).ok());
}

}  // namespace
}  // namespace standfast::wire
