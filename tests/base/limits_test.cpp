// The limits that are too large for a real job to reach in a test.

#include "base/limits.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "membership/lobby.hpp"
#include "recovery/shards.hpp"
#include "wire/codec.hpp"
#include "wire/messages.hpp"

namespace standfast {
namespace {

using membership::Applicant;
using testing::HasSubstr;

template <typename Value>
std::string refusal(const Result<Value>& result) {
  return result.ok() ? "" : result.error().message();
}

TEST(Limits, RanksOfAllHostsTogether) {
  std::vector<Applicant> hosts(2);
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    hosts[at].host.id = HostId{at + 1};
    hosts[at].berths.resize(limits::kRanks / 2);
  }
  EXPECT_EQ(refusal(membership::number_ranks(hosts, 2, {})), "");
  hosts.back().berths.emplace_back();
  EXPECT_EQ(refusal(membership::number_ranks(hosts, 2, {})),
            "a job has at most 512 ranks, not 513");
}

TEST(Limits, Hosts) {
  membership::Doorman doorman({});
  std::vector<Applicant> present(limits::kHosts - 1);
  EXPECT_TRUE(doorman.ask({}, {}, {}, present).admitted);
  present.emplace_back();
  EXPECT_EQ(doorman.ask({}, {}, {}, present).refusal, "a job has at most 1024 hosts");
}

TEST(Limits, SetsOfStateAndTheirNames) {
  std::vector<wire::Set> sets;
  const auto add = [&](const std::string& name) { sets.push_back({name, 1, 0, {}}); };
  add(std::string(recovery::kSetNameBytes, 'x'));
  while (sets.size() < recovery::kSets) add(std::to_string(sets.size()));
  EXPECT_EQ(refusal(recovery::shards_of(sets, 2)), "");
  sets.front().name += 'x';
  EXPECT_EQ(refusal(recovery::shards_of(sets, 2)), "a set's name must have 1 to 256 bytes");
  add("one more");
  EXPECT_EQ(refusal(recovery::shards_of(sets, 2)),
            "there are 4097 sets of state, and the limit is 4096");
}

TEST(Limits, ListedHolders) {
  std::vector<wire::Set> sets;
  const auto add = [&] {
    sets.push_back({std::to_string(sets.size()), 0, 0, {all_ranks(limits::kRanks)}});
  };
  while (sets.size() < recovery::kListedHolders / limits::kRanks) add();
  EXPECT_EQ(refusal(recovery::shards_of(sets, limits::kRanks)), "");
  add();
  EXPECT_THAT(refusal(recovery::shards_of(sets, limits::kRanks)), HasSubstr("the limit is 65536"));
}

TEST(Limits, TheDepthOfAControlMessage) {
  const Bytes arrays_of_one(100'000, std::byte{0x91});
  EXPECT_THAT(refusal(wire::decode<wire::FromRank>(arrays_of_one)), HasSubstr("depth"));
}

}  // namespace
}  // namespace standfast
