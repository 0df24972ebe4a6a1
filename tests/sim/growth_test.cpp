// How the cost of start-up and of a repair grows with the job.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <ostream>

#include "sim/fleet.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

void PrintTo(const Fleet::Traffic& traffic, std::ostream* out) {
  *out << fmt::format("{} rounds, {} decrees, {} messages, {} bytes in, {} bytes out",
                      traffic.rounds, traffic.decrees, traffic.messages, traffic.bytes_in,
                      traffic.bytes_out);
}

namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

struct Voyage {
  std::size_t hosts = 0;
  Fleet::Cost start;
  Fleet::Cost repair;
};

template <typename Kind>
std::vector<Kind> effects_of(const Fleet& fleet) {
  std::vector<Kind> found;
  for (const recovery::Order& order : fleet.orders()) {
    if (const auto* match = std::get_if<Kind>(std::get_if<recovery::Effect>(&order)))
      found.push_back(*match);
  }
  return found;
}

/// Only the victim is replaced, and it is given the state of the interrupted step from memory.
void expect_repaired(const Fleet& fleet, std::size_t size, Rank victim) {
  EXPECT_THAT(effects_of<recovery::Replace>(fleet), ElementsAre(FieldsAre(victim)));
  const auto installs = effects_of<recovery::Install>(fleet);
  ASSERT_EQ(installs.size(), 1);
  const wire::Repair& repair = installs.front().repair;
  std::vector<Rank> survivors = all_ranks(size);
  std::erase(survivors, victim);
  EXPECT_EQ(repair.members, all_ranks(size));
  EXPECT_EQ(repair.plan.origin, wire::Origin::memory);
  EXPECT_EQ(repair.plan.stamp.step, Company::kStep);
  EXPECT_EQ(repair.plan.sources, survivors);
  EXPECT_THAT(repair.moves, ElementsAre(FieldsAre(0, Rank{0}, victim)));
  EXPECT_EQ(repair.layout.site(victim).tenure, Tenure{1});
  EXPECT_TRUE(fleet.ledger().controller().running());
}

Voyage sail(Fleet& fleet, std::size_t hosts) {
  const std::size_t size = hosts * Fleet::kRanksPerHost;
  const Rank victim = rank_at(size / 2);
  Voyage voyage{.hosts = hosts, .start = fleet.start()};
  fleet.open_loop();
  voyage.repair = fleet.repair(victim);
  expect_repaired(fleet, size, victim);
  return voyage;
}

Voyage sail(std::size_t hosts) {
  Fleet fleet(hosts, Fleet::Followers::understudies);
  return sail(fleet, hosts);
}

void print_row(const char* phase, std::size_t hosts, const Fleet::Cost& cost) {
  const Fleet::Traffic& traffic = cost.traffic;
  const auto megabytes = [](std::size_t bytes) { return static_cast<double>(bytes) / 1e6; };
  fmt::print("{:8} {:6} {:6} {:7} {:8} {:9} {:7.2f} {:8.1f} {:7.1f}\n", phase,
             hosts * Fleet::kRanksPerHost, hosts, traffic.rounds, traffic.decrees, traffic.messages,
             megabytes(traffic.bytes_in), megabytes(traffic.bytes_out),
             std::chrono::duration<double, std::milli>(cost.cpu).count());
}

TEST(Growth, UnderstudiesCostWhatDelegatesDo) {
  constexpr std::size_t kHosts = 24;
  Fleet real(kHosts, Fleet::Followers::delegates);
  Fleet light(kHosts, Fleet::Followers::understudies);
  const Voyage expected = sail(real, kHosts);
  const Voyage voyage = sail(light, kHosts);
  EXPECT_EQ(voyage.start.traffic, expected.start.traffic);
  EXPECT_EQ(voyage.repair.traffic, expected.repair.traffic);
  const Bytes ledger = wire::encode(light.ledger());
  for (std::size_t host = 0; host < kHosts; ++host)
    EXPECT_TRUE(wire::encode(real.ledger(host)) == ledger) << "host " << host;
}

TEST(Growth, SixteenTimesTheRanksTakeNoMoreRoundsAndNoMoreMessagesEach) {
  const Voyage small = sail(128);
  const Voyage large = sail(2048);
  fmt::print("{:8} {:>6} {:>6} {:>7} {:>8} {:>9} {:>7} {:>8} {:>7}\n", "", "ranks", "hosts",
             "rounds", "decrees", "messages", "MB in", "MB out", "CPU ms");
  for (const auto& [name, phase] :
       {std::pair("start-up", &Voyage::start), std::pair("repair", &Voyage::repair)}) {
    print_row(name, small.hosts, small.*phase);
    print_row(name, large.hosts, large.*phase);
    const Fleet::Traffic& few = (small.*phase).traffic;
    const Fleet::Traffic& many = (large.*phase).traffic;
    EXPECT_LE(many.rounds, few.rounds) << name;
    // The controller's own ranks need no messages.
    EXPECT_LE(many.messages * (small.hosts - 1), few.messages * (large.hosts - 1)) << name;
  }
}

}  // namespace
}  // namespace standfast::sim
