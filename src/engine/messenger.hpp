#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/inbox.hpp"
#include "engine/outbox.hpp"

namespace standfast::engine {

/// Runs a rank's sends and receives in one group. A lost peer fails only those that need it.
class Messenger final : public Machine {
 public:
  Messenger(const Scope& scope, GroupId group, transport::Mail mail);

  void submit(Message& message);
  /// A probe that does not wait: it is done on return if it has matched or failed.
  void look(Message& probe);
  /// Fails it, unless it is done or has been matched.
  bool cancel(Message& message, const wire::Failure& cause);

  void depart(const wire::Departed& departure);
  void expire(const wire::Overdue& overdue);
  /// Fails what is pending or comes later.
  void close(const wire::Failure& cause);

  [[nodiscard]] bool busy() const override { return !pending_.empty(); }
  bool poll() override;
  void ring() override {}  // Each peer's bell is rung along with its news.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell() const override {
    return mail_.doorbell(scope_.place.rank);
  }
  [[nodiscard]] transport::Mirror* mirror() const override { return mail_.mirror(); }
  void check_deadlines(Instant now) override;
  void interrupt(Task& task) override;

 private:
  void send(Message& message);
  bool withdraw(Message& message, const wire::Failure& cause);
  void finish(Message& message, const std::optional<wire::Failure>& failure);
  /// Why nothing more can come for the message, or go from it; or null.
  [[nodiscard]] const wire::Failure* hopeless(const Message& message) const;
  void report_late(const Message& message, wire::Late::Need need, Duration waited) const;
  [[nodiscard]] std::string name(const Message& message) const;

  const Scope& scope_;
  wire::FlightLog::Name logged_name_;
  GroupId group_;
  transport::Mail mail_;
  Finish finish_;
  Inbox inbox_;
  std::map<Rank, Outbox> outboxes_;
  std::map<std::uint64_t, Message*> pending_;  ///< By id.
  std::uint64_t submitted_ = 0;
  std::map<Rank, wire::Failure> departed_;
  std::optional<wire::Failure> no_source_;  ///< Why a receive from any rank fails.
  std::optional<wire::Failure> closed_;
};

}  // namespace standfast::engine
