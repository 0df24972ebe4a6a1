#include "state/checkpoint/format.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kernels/checksum.hpp"

namespace standfast::state::checkpoint {
namespace {

/// A good index with `number` for the first one after `key`, and a checksum that fits.
Result<Index> index_with(std::string_view key, std::string_view number) {
  const Share share{"set", 0, 1, 1, true, {{0, {"a", DataType::int64, {2}, 16}}}};
  const Bytes good = encode(Index{{{}, 1, {Rank{0}}}, Rank{0}, false, {share}}).value();
  std::string rest(reinterpret_cast<const char*>(good.data()), good.size());
  rest.erase(0, rest.find(',') + 1);
  rest.replace(rest.find_first_of("012", rest.find(fmt::format("\"{}\"", key))), 1, number);
  const std::string text = fmt::format(R"({{"xxh3": "{:016x}",{})",
                                       kernels::checksum(std::as_bytes(std::span(rest))), rest);
  return decode_index(std::as_bytes(std::span(text)), "index");
}

TEST(CheckpointFormat, TakesOnlyWholeNumbersThatFit) {
  for (const char* key : {"version", "step", "stride", "members", "rank", "shards", "shape"}) {
    EXPECT_TRUE(index_with(key, "1").ok()) << key;
    for (const char* number : {"1e301", "1.5", "-1", "true"})
      EXPECT_THAT(index_with(key, number).error().message(), testing::HasSubstr("is malformed"));
  }
  for (const char* key : {"members", "rank", "shards"})
    EXPECT_FALSE(index_with(key, "4294967297").ok()) << key;
}

TEST(CheckpointFormat, ReadsBackTheHighestStep) {
  const wire::Stamp stamp{ViewId{UINT64_MAX}, Step{UINT64_MAX}};
  EXPECT_EQ(decode_manifest(encode(Manifest{{stamp}}).value()).value().head.stamp, stamp);
}

}  // namespace
}  // namespace standfast::state::checkpoint
