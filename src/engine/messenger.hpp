#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/inbox.hpp"
#include "engine/outbox.hpp"
#include "engine/porter.hpp"
#include "engine/triggers.hpp"

namespace standfast::engine {

/// Runs a rank's sends, receives and requests in one group. A lost peer fails only those that need
/// it.
class Messenger final : public Machine {
 public:
  Messenger(const Scope& scope, GroupId group, transport::Mail mail, const Exposures& windows);

  void submit(Message& message);
  // The common cases of small data, with no task. Whatever else is to be done or to be said, a bad
  // argument too, is left to `submit`.
  Haste send_now(const Input& data, int to, std::uint64_t tag);
  Haste receive_now(const Output& data, const Match& match, Envelope& envelope);
  /// It is left out of the flight log, which a burst of puts would wipe.
  Haste put_now(const Shape& window, const Access& put);

  /// A probe that does not wait: it is done on return if it has matched or failed.
  void look(Message& probe);
  /// Fails it, unless it is done or has been matched, or is a request that has begun.
  bool cancel(Message& message, const wire::Failure& cause) { return end(message, cause, false); }

  /// From now on it is always busy, since requests come unannounced.
  void serve() { serving_ = true; }
  /// Applies the requests that have arrived.
  void catch_up();
  /// The ranks that requests have gone to, those whose triggers have just fired included.
  std::vector<Rank> targets();
  /// Why nothing can be expected of "any rank"; or null.
  [[nodiscard]] const wire::Failure* silence() const;

  void depart(const wire::Departed& departure);
  void expire(const wire::Overdue& overdue);
  /// Fails what is pending or comes later.
  void close(const wire::Failure& cause);

  [[nodiscard]] bool busy() const override {
    return !pending_.empty() || triggers_.any() || (serving_ && !closed_);
  }
  bool poll() override;
  void ring() override {}  // Each peer's bell is rung along with its news.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell() const override {
    return mail_.doorbell(scope_.place.rank);
  }
  [[nodiscard]] transport::Mirror* mirror() const override { return mail_.mirror(); }
  void check_deadlines(Instant now) override;
  void interrupt(Task& task) override;

 private:
  /// Messages with no task that share an entry of the flight log.
  struct Run {
    wire::Kind kind = wire::Kind::unknown;
    Rank peer{};
    std::uint64_t ticket = 0;
  };

  [[nodiscard]] bool is_member(int rank) const {
    return static_cast<std::size_t>(rank) < scope_.place.size;
  }
  std::uint64_t log(wire::Kind kind, std::optional<Rank> peer, std::uint64_t tag);
  void log_done(wire::Kind kind, Rank peer, std::uint64_t tag);
  void dispatch(Message& message);
  void send(Message& message);
  bool pull_triggers();
  /// If it `insists`, a request ends even though it has begun.
  bool end(Message& message, const wire::Failure& cause, bool insists);
  bool withdraw(Message& message, const wire::Failure& cause, bool insists);
  void fail_held(bool receives_too);
  void finish(Message& message, const std::optional<wire::Failure>& failure);
  /// Why nothing more can come for the message, or go from it; or null.
  [[nodiscard]] const wire::Failure* hopeless(const Message& message) const;
  void report_late(const Message& message, wire::Late::Need need, Duration waited) const;
  [[nodiscard]] std::string name(const Message& message) const;

  const Scope& scope_;
  wire::FlightLog::Entry entry_;  ///< Kept, since little of it changes.
  Run run_;
  GroupId group_;
  transport::Mail mail_;
  Finish finish_;
  Outlets outlets_;
  Porter porter_;
  Inbox inbox_;
  Triggers triggers_;
  std::map<Rank, Outbox> outboxes_;
  std::map<std::uint64_t, Message*> pending_;  ///< By id. Not those that `triggers_` holds.
  std::uint64_t submitted_ = 0;
  std::uint64_t dispatching_ = 0;  ///< The id of the message in `dispatch`, until it is done.
  std::map<Rank, wire::Failure> departed_;
  std::optional<wire::Failure> no_source_;  ///< Why a receive from any rank fails.
  std::optional<wire::Failure> closed_;
  bool serving_ = false;
};

}  // namespace standfast::engine
