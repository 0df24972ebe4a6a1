#include "kernels/copy.hpp"

#include <gtest/gtest.h>

#include <random>

#include "kernels/checksum.hpp"
#include "kernels/guarded.hpp"
#include "kernels/reference.hpp"
#include "kernels/target.hpp"

// The library's portable code, to hold against the entry that chooses an instruction set.
#define XXH_INLINE_ALL
#define XXH_VECTOR 0
#include <xxhash.h>

namespace standfast::kernels {
namespace {

using testing::Guarded;

TEST(Copy, MovesExactlyTheBytesAskedForAtAnyAlignment) {
  std::mt19937_64 random(1);
  for (const std::size_t size : {0, 1, 15, 63, 64, 65, 127, 128, 129, 200, 4099}) {
    const Bytes contents = testing::random_elements(DataType::byte, size, random);
    for (std::size_t skew = 0; skew < 64; ++skew) {
      for (const Target* target : supported_targets()) {
        for (const Store store : {Store::cached, Store::streaming}) {
          Guarded from(contents, random());
          Guarded to(Bytes(size), skew);
          copy(*target, to.data(), from.data(), size, store);
          ASSERT_TRUE(to.contents() == contents && to.guards_intact())
              << target->name << ": " << size << " bytes at skew " << skew;
        }
      }
    }
  }
}

TEST(Checksum, IsXxh3AtAnySizeAndAlignment) {
  EXPECT_EQ(checksum({}), 0x2d06800538d394c2U);  // The published value for no input.
  std::mt19937_64 random(2);
  for (const std::size_t size : {1, 3, 8, 16, 128, 240, 241, 1024, 1025, 100'000}) {
    const Bytes contents = testing::random_elements(DataType::byte, size, random);
    Guarded skewed(contents, random());
    EXPECT_EQ(checksum({skewed.data(), size}), XXH3_64bits(contents.data(), size)) << size;
  }
}

}  // namespace
}  // namespace standfast::kernels
