#pragma once

#include <poll.h>

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "channel/party.hpp"
#include "os/system.hpp"
#include "transport/tcp/medium.hpp"
#include "transport/tcp/network.hpp"

namespace standfast::transport::tcp {

/// Parties on real sockets, all driven by one thread, which sleeps as an agent does.
class Rig {
 public:
  using Party = channel::Party;

  /// Makes a medium that listens on the socket.
  using Opener = std::function<std::unique_ptr<transport::Medium>(os::Fd)>;

  static Opener over_tcp(const Credentials& credentials) {
    return [credentials](os::Fd socket) {
      auto medium = Medium::open(credentials).value();
      medium->listen(std::move(socket));
      return medium;
    };
  }

  Party& add(const Opener& open, const Network::Choice& choice = {.loopback = true}) {
    const Network network = Network::choose(choice).value();
    Network::Port port = network.listen().value();
    addresses_.push_back({network.addresses().front(), port.number});
    return parties_.emplace_back(parties_.size() + 1, open(std::move(port.socket)), "job",
                                 patience);
  }
  Party& add(const Credentials& credentials, const Network::Choice& choice = {.loopback = true}) {
    return add(over_tcp(credentials), choice);
  }

  [[nodiscard]] wire::Address at(const Party& party) const {
    return addresses_[number(party.id) - 1];
  }

  bool until(const std::function<bool()>& reached, Duration longest = std::chrono::seconds(20)) {
    for (const Instant end = now() + longest; !reached() && now() < end;) step(reached);
    return reached();
  }

  /// Sends a frame each way, over a link that `from` dials if there is none.
  bool exchange(Party& from, Party& to, std::size_t size = 10) {
    from.board->introduce(to.id, {at(to)});
    from.send(to.id, size);
    to.send(from.id, size);
    return until([&] { return to.has_all_from(from) && from.has_all_from(to); });
  }

  static Instant now() { return Instant(os::monotonic_time()); }

  Duration patience = std::chrono::seconds(20);
  int longest_sleep_ms = 20;
  std::set<channel::PeerId> asleep;
  std::size_t wakings = 0;

 private:
  void step(const std::function<bool()>& reached) {
    std::vector<pollfd> watched;
    for (Party& party : parties_) {
      if (!party.board || asleep.contains(party.id)) continue;
      party.board->poll(now());
      party.board->doze();
      watched.push_back({party.board->fd(), POLLIN, 0});
    }
    if (reached()) return;
    ::poll(watched.data(), watched.size(), longest_sleep_ms);
    ++wakings;
  }

  std::deque<Party> parties_;
  std::vector<wire::Address> addresses_;
};

}  // namespace standfast::transport::tcp
