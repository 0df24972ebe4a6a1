#pragma once

#include <string>
#include <vector>

#include "recovery/chronicle.hpp"
#include "recovery/controller.hpp"
#include "recovery/drains.hpp"
#include "recovery/executions.hpp"
#include "recovery/inquiries.hpp"
#include "recovery/petitions.hpp"
#include "recovery/placement.hpp"
#include "recovery/quarrels.hpp"
#include "recovery/vacancies.hpp"
#include "store/fences.hpp"
#include "store/table.hpp"

namespace standfast::recovery {

/// All that a job has decided. Every host has a copy and feeds it the same entries in the same
/// order, so any of them can be the controller, and none has anything to rebuild.
class Ledger {
 public:
  /// To be decoded into.
  Ledger() : controller_(0, {}), roster_(0) {}
  /// From `membership::number_ranks`.
  explicit Ledger(const std::vector<membership::Applicant>& hosts);

  Orders enter(Instant now, HostId from, const Entry& entry);
  /// The controller has not heard from the host for the heartbeat timeout.
  Orders exclude(Instant now, HostId silent);
  Orders tick(Instant now);

  [[nodiscard]] membership::Roll roll() const;
  [[nodiscard]] bool over() const { return over_; }
  [[nodiscard]] const membership::Terms& terms() const { return terms_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Controller& controller() const { return controller_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const store::Fences& fences() const { return fences_; }
  [[nodiscard]] const Chronicle& chronicle() const { return chronicle_; }
  /// The present view's. The placement's is ahead of it while a repair gathers.
  [[nodiscard]] const wire::Layout& layout() const { return layout_; }

  /// A peer that cannot be reached for so long has been found lost by then, if it is.
  [[nodiscard]] static Duration link_patience(Duration heartbeat_timeout) {
    return 2 * heartbeat_timeout;
  }

  SF_FIELDS(terms_, placement_, layout_, controller_, roster_, table_, fences_, inquiries_,
            quarrels_, vacancies_, drains_, petitions_, executions_, adviser_, over_, chronicle_,
            stalls_, stalled_at_)

 private:
  void take(HostId from, const entry::Started& started);
  void take(HostId from, const entry::Joined& joined);
  void take(HostId from, const entry::Said& said);
  void take(HostId from, const entry::Fenced& fenced);
  void take(HostId from, const entry::Lost& lost);
  void take(HostId from, const entry::Exited& exited);
  void take(HostId from, const entry::Account& account);
  void take(HostId from, const entry::Copied& copied);
  void take(HostId from, const entry::Arrived& arrived);
  void take(HostId from, const entry::Severed& severed);
  void take(HostId from, const entry::Draining& draining);
  void take(HostId from, const entry::Closing& closing);
  void take(HostId from, const entry::Quit& quit);
  void take(HostId from, const entry::Asked& asked);
  void take(HostId from, const Choice& choice);
  void take(HostId from, const Executed& executed);
  Status take_drain(HostId from, const entry::Asked& asked);
  Status take_wish(HostId from, const entry::Asked& asked);

  [[nodiscard]] bool is_seated(const entry::Who& who) const;
  void note_stall(std::vector<store::Decision> fences = {});
  void inquire(const entry::Said& complaint, std::span<const Rank> ranks);
  void conclude(const Inquiries::Inquiry& inquiry);
  void remove(HostId host, const std::string& cause);
  void feed(const Event& event);
  std::optional<Event> next_event();
  void answer(const std::vector<store::Reply>& replies);
  void advance(Instant now);
  Orders finish();

  // What the controller's effects mean for the rest.
  void follow(const Remove& order);
  void follow(const Replace& order);
  void follow(const Dismiss& order);
  void follow(const Drop& order);
  void follow(const Install& order);
  void follow(const Granted& order);
  void follow(const Denied& order);
  void follow(const Unrepaired& order);
  void follow(const Reported& news) { chronicle_.note(news.incident.text); }
  void follow(const Recovered& news) { chronicle_.repairs += news.planned ? 0 : 1; }
  void follow(const auto& /*other*/) {}
  void retire(Rank rank, const std::string& cause, bool clean);

  membership::Terms terms_;
  Placement placement_;
  wire::Layout layout_;
  Controller controller_;
  Roster roster_;
  store::Table table_;
  store::Fences fences_;
  Inquiries inquiries_;
  Quarrels quarrels_;
  Vacancies vacancies_;
  Drains drains_;
  Petitions petitions_;
  Executions executions_;
  HostId adviser_{};  ///< The host whose orchestrator decides, if any.
  bool over_ = false;
  Chronicle chronicle_;
  std::uint64_t stalls_ = 0;
  std::optional<Instant> stalled_at_;

  Instant now_;
  Orders orders_;
};

}  // namespace standfast::recovery
