#include "wire/codec.hpp"

#include <gtest/gtest.h>

#include <random>

#include "wire/messages.hpp"

namespace standfast::wire {
namespace {

Bytes sample() {
  return encode<ToRank>(Verdict{GroupId{7},
                                Sequence{1ULL << 40U},
                                Outcome{Bytes(300, std::byte{9}), {}},
                                {ErrorKind::timeout, "late \xff", {Rank{2}, Rank{500}}}});
}

TEST(Codec, KeepsEveryField) {
  const auto verdict = std::get<Verdict>(decode<ToRank>(sample()).value());
  EXPECT_EQ(verdict.group, GroupId{7});
  EXPECT_EQ(verdict.cut, Sequence{1ULL << 40U});
  EXPECT_EQ(verdict.last.value().output, Bytes(300, std::byte{9}));
  EXPECT_FALSE(verdict.last.value().failure);
  EXPECT_EQ(to_error(verdict.cause), Error(ErrorKind::timeout, "late \xff", {2, 500}));
}

TEST(Codec, RefusesAMessageThatIsCutShortOrGoesOn) {
  Bytes bytes = sample();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode<ToRank>(std::span(bytes).first(size)).ok()) << size;
  }
  bytes.emplace_back();
  EXPECT_FALSE(decode<ToRank>(bytes).ok());
}

TEST(Codec, RefusesALengthThatTheMessageCannotHold) {
  const Bytes huge_array{std::byte{0xdd}, std::byte{0xff}, std::byte{0xff}, std::byte{0xff},
                         std::byte{0xff}};
  EXPECT_FALSE(decode<FromRank>(huge_array).ok());
}

TEST(Codec, DamageGivesAnErrorOrAWellFormedMessage) {
  std::mt19937_64 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Bytes bytes = sample();
    bytes[random() % 24] = static_cast<std::byte>(random());
    const Result<ToRank> message = decode<ToRank>(bytes);
    refused += message.ok() ? 0 : 1;
    EXPECT_TRUE(!message.ok() || decode<ToRank>(encode(message.value())).ok());
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace standfast::wire
