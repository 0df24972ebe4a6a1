#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "engine/message.hpp"
#include "transport/mail.hpp"

namespace standfast::engine {

/// Matches what comes from all peers with receives and probes: messages in the order of their
/// arrival, and receives in the order of their calls.
class Inbox {
 public:
  Inbox(const transport::Mail& mail, Place place, const Finish& finish)
      : mail_(mail), place_(place), finish_(finish), sources_(place.size) {}

  /// Matches it with a message that has been read already, or keeps it waiting.
  void add(Message& message);

  /// Reads from the lanes for as long as something waits. False if there was nothing.
  bool poll();
  /// Reads all that has arrived. False if there was nothing.
  bool drain();

  /// Takes the message back, unless it has been matched.
  bool withdraw(Message& message) { return waiting_.remove(&message) > 0; }

  /// Nothing more will come from the source: fails the receives that have matched its offers.
  void lose(Rank from, const wire::Failure& cause);
  /// Fails the waiting messages for which `cause` gives one.
  void fail_waiting(const std::function<const wire::Failure*(const Message&)>& cause);

 private:
  struct Arrival {
    Envelope envelope;
    transport::Frame frame;
    Bytes data;  ///< Of a whole message.
  };
  using Arrivals = std::list<Arrival>;

  struct Source {
    transport::Lane* lane = nullptr;
    std::deque<Message*> filling;  ///< Receives that have taken an offer, in order.
    /// By slot. A withdrawn offer is dropped when its slot is used again, at the latest.
    std::map<std::uint16_t, Arrivals::iterator> offers;
    std::optional<wire::Failure> lost;
  };

  [[nodiscard]] bool busy() const { return !waiting_.empty() || filling_ > 0; }
  void find_lanes();
  bool read(Rank from);
  void fill(Source& source, const transport::Frame& frame);
  void arrive(Rank from, const transport::Frame& frame);
  bool claim(const Arrival& arrival, const Message& message);
  void accept(Message& message, const Arrival& arrival);
  Arrivals::iterator forget(Arrivals::iterator arrival);

  const transport::Mail& mail_;
  Place place_;
  const Finish& finish_;
  std::vector<Source> sources_;
  std::vector<Rank> open_;  ///< The sources that have a lane.
  std::size_t turn_ = 0;    ///< Which of them is read first, so that none is starved.
  std::list<Message*> waiting_;
  std::size_t filling_ = 0;
  Arrivals unexpected_;
};

}  // namespace standfast::engine
