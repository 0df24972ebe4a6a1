#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "channel/fake_network.hpp"
#include "channel/party.hpp"

namespace standfast::channel {

/// Party n listens on port n.
struct World {
  explicit World(unsigned seed = 1) : network(seed) {}

  Party& add(const std::string& job = "job", const std::string& secret = "secret") {
    const auto port = static_cast<std::uint16_t>(parties.size() + 1);
    return parties.emplace_back(port, network.medium(port, secret), job);
  }

  static wire::Address at(const Party& party) {
    return {"here", static_cast<std::uint16_t>(party.id)};
  }
  static void introduce(Party& to, const Party& whom) { to.board->introduce(whom.id, {at(whom)}); }

  void step() {
    network.step();
    for (Party& party : parties) {
      if (!party.board || asleep.contains(party.id)) continue;
      if (!network.erratic || network.draw(3) != 0) party.board->poll(network.now);
    }
  }

  bool within(Duration longest, const std::function<bool()>& reached) {
    for (const Instant end = network.now + longest; network.now < end && !reached();) step();
    return reached();
  }
  void pass(Duration time) {
    within(time, [] { return false; });
  }

  bool delivered() {
    for (Party& to : parties) {
      for (Party& from : parties) {
        if (!to.has_all_from(from)) return false;
      }
    }
    return true;
  }
  bool delivers(Duration longest = std::chrono::seconds(1)) {
    return within(longest, [&] { return delivered(); });
  }

  FakeNetwork network;
  std::deque<Party> parties;
  std::set<PeerId> asleep;
};

/// Only `a` knows where the other is.
struct Pair : World {
  explicit Pair(unsigned seed = 1) : World(seed) { introduce(a, b); }

  void link() {
    a.send(b.id, 1);
    ASSERT_TRUE(delivers());
  }

  Party& a = add();
  Party& b = add();
};

}  // namespace standfast::channel
