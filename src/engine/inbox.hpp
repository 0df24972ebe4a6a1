#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "engine/message.hpp"
#include "engine/porter.hpp"
#include "transport/mail.hpp"

namespace standfast::engine {

/// Matches what comes from all peers with receives and probes: messages in the order of their
/// arrival, and receives in the order of their calls.
///
/// A receive that matches an offer on a mirrored lane has only a claim until the sender grants it.
/// If the offer was withdrawn meanwhile, the receive takes its place in the order again. So a match
/// that could depend on a claim's fate is put off until that is known, and all later ones with it.
class Inbox {
 public:
  /// Why nothing more can come for a message, or null.
  using Hopeless = std::function<const wire::Failure*(const Message&)>;

  /// The frames that are no messages go to the `porter`.
  Inbox(const transport::Mail& mail, Place place, Porter& porter, const Finish& finish,
        Hopeless hopeless)
      : mail_(mail),
        porter_(porter),
        place_(place),
        finish_(finish),
        hopeless_(std::move(hopeless)),
        sources_(place.size) {}

  /// Matches it with a message that has been read already, or keeps it waiting.
  void add(Message& message);

  /// Reads from the lanes for as long as something waits, or `anyway`. False if there was nothing.
  bool poll(bool anyway);
  /// Reads all that has arrived; if it is `final`, even past the limit on notices. False if there
  /// was nothing.
  bool drain(bool final = false);

  /// A receive with no task, of a small message that is first in the source's lane, if nothing else
  /// waits or has been read.
  Haste receive_now(Rank from, const Match& match, std::span<std::byte> into, Envelope& envelope);

  /// Takes the message back, unless it has been matched.
  bool withdraw(Message& message);
  /// If the message has only a claim and that comes to nothing, it fails for `cause`.
  void give_up_if_refused(const Message& message, const wire::Failure& cause);

  /// Nothing more will come from the source: fails the receives that have matched its offers.
  void lose(Rank from, const wire::Failure& cause);
  void fail_hopeless();

 private:
  struct Arrival {
    Envelope envelope;
    transport::Frame frame;
    Bytes data;  ///< Of a whole message.
  };
  using Arrivals = std::list<Arrival>;

  struct Claim {
    Message* message;
    Arrival offer;
    std::optional<wire::Failure> ending{};
  };

  struct Source {
    std::optional<transport::Inlet> lane;
    std::deque<Message*> filling;  ///< Receives that have taken an offer, in order.
    /// By slot. A withdrawn offer is dropped when its slot is used again, at the latest.
    std::map<std::uint16_t, Arrivals::iterator> offers;
    std::optional<wire::Failure> lost;
  };

  [[nodiscard]] bool busy() const { return !waiting_.empty() || filling_ > 0 || !claims_.empty(); }
  void find_lanes();
  bool read(Rank from, bool final);
  void fill(Source& source, const transport::Frame& frame);
  void arrive(Rank from, const transport::Frame& frame);
  bool match(Message& message);
  bool secure(const Arrival& arrival, const Message& message);
  void accept(Message& message, const Arrival& arrival);
  void conclude(Message& message, const Arrival& arrival);
  [[nodiscard]] bool contested(const Arrival& arrival) const;
  bool settle_claims();
  void resume();
  Arrivals::iterator forget(Arrivals::iterator arrival);

  const transport::Mail& mail_;
  Porter& porter_;
  Place place_;
  const Finish& finish_;
  Hopeless hopeless_;
  std::vector<Source> sources_;
  std::vector<Rank> open_;        ///< The sources that have a lane.
  std::size_t turn_ = 0;          ///< Which of them is read first, so that none is starved.
  std::list<Message*> waiting_;   ///< None of them matches anything unexpected.
  std::list<Message*> put_off_;   ///< Called after all those. Empty unless there are claims.
  std::map<Rank, Claim> claims_;  ///< By source.
  std::size_t filling_ = 0;
  Arrivals unexpected_;
};

}  // namespace standfast::engine
