#include "kernels/copy.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "kernels/checksum.hpp"
#include "kernels/digest.hpp"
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

std::uint64_t digest_of(std::span<const std::byte> bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.value();
}

TEST(Digest, IsTheSameWhileItCopiesAndTheCopyIsExact) {
  std::mt19937_64 random(2);
  for (const std::size_t size : {0, 1, 63, 64, 65, 200, 4099}) {
    const Bytes contents = testing::random_elements(DataType::byte, size + 1, random);
    const auto from = std::span(contents).subspan(1);
    for (const Store store : {Store::cached, Store::streaming}) {
      alignas(Digest::kLine) std::array<std::byte, 4200> to{};
      Digest digest;
      digest.copy(to.data(), from, store);
      EXPECT_EQ(digest.value(), digest_of(from));
      Bytes expected(from.begin(), from.end());
      expected.resize(to.size());
      EXPECT_TRUE(std::ranges::equal(to, expected)) << size;
    }
  }
}

TEST(Digest, TellsApartEveryBitInZerosAndEveryLength) {
  Bytes bytes(650);
  std::set<std::uint64_t> seen;
  for (std::size_t size = 0; size <= bytes.size(); ++size)
    EXPECT_TRUE(seen.insert(digest_of(std::span(bytes).first(size))).second) << size;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    bytes[bit / 8] = std::byte{1} << (bit % 8);
    EXPECT_TRUE(seen.insert(digest_of(bytes)).second) << bit;
    bytes[bit / 8] = {};
  }
}

}  // namespace
}  // namespace standfast::kernels
