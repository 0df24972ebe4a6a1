#include "state/mender.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "state/estate.hpp"
#include "state/transfer.hpp"

namespace standfast::state {
namespace {

using wire::Origin;
using wire::Task;

bool is_among(Rank rank, std::span<const Rank> ranks) {
  return std::ranges::count(ranks, rank) > 0;
}

template <typename Callback, typename... Arguments>
Status call(const Callback& callback, const Arguments&... arguments) {
  return callback ? callback(arguments...) : Status();
}

std::string account_of(std::string_view deed, const Error& error) {
  return fmt::format("{}: {}", deed, error.message()).substr(0, limits::kCauseBytes);
}

}  // namespace

Status Mender::serve(bool stranded) {
  for (;;) {
    performed_.clear();
    // A comparison says nothing of a step that has begun since.
    const bool verified = std::exchange(course_.holding, false) && upkeep_.verified();
    course_.context.tell_controller(
        wire::Ready{course_.good ? std::optional(course_.step) : std::nullopt,
                    inventory_of(course_.vault), verified, stranded});
    const Result<std::optional<wire::Repair>> order = await_repair();
    SF_TRY(order);
    const std::optional<wire::Repair>& repair = order.value();
    if (!repair) return {};
    Status resumed = resume(*repair);
    if (!course_.is_fault(resumed)) return resumed;
  }
}

void Mender::note_commit() {
  const bool past = frontier_ && course_.step > *frontier_;
  if (past) frontier_.reset();
  if (std::exchange(resumed_, false) || past)
    course_.context.tell_controller(wire::Committed{course_.view, course_.step});
}

/// Nothing, if the view stands.
Result<std::optional<wire::Repair>> Mender::await_repair() {
  for (;;) {
    const Result<Order> order = course_.context.await_order();
    SF_TRY(order);
    if (const auto* repair = std::get_if<wire::Repair>(&order.value()))
      return std::optional(*repair);
    const auto& command = std::get<wire::Command>(order.value());
    if (command.task == Task::proceed) return std::optional<wire::Repair>();
    course_.context.tell_controller(obey(command));
  }
}

wire::Done Mender::obey(const wire::Command& command) {
  const bool is_phase = command.task == Task::stop || command.task == Task::clean;
  if (!is_phase || !performed_.contains(command.task)) performed_[command.task] = perform(command);
  wire::Done done{command.view, command.task};
  if (const Status& outcome = performed_[command.task]; !outcome.ok()) {
    const char* deed = command.task == Task::stop ? "failed to stop" : "failed to clean";
    done.failure = is_phase ? account_of(deed, outcome.error()) : outcome.error().message();
  }
  // A report that came after the callback had its look.
  if (command.task == Task::clean && course_.doubted.exchange(false)) course_.hit = true;
  done.hit = course_.hit;
  if (command.task == Task::park) done.kept = inventory_of(course_.vault);
  return done;
}

Status Mender::perform(const wire::Command& command) {
  if (command.task == Task::park) return upkeep_.park();
  if (command.task == Task::stop) return call(phases_.stop);
  if (command.task == Task::clean) return clean();
  return borrowing(course_.state, [&] { return dump(command); });
}

Status Mender::clean() {
  const bool doubted = course_.doubted.exchange(false);
  const Result<bool> hit = phases_.clean ? phases_.clean() : doubted;
  SF_TRY(hit);
  if (hit.value()) course_.hit = true;
  return {};
}

Status Mender::dump(const wire::Command& command) {
  Result<Own> own = course_.vault.load(course_.step);  // A vetoed step has changed that in memory.
  SF_TRY(own);
  own.value().stopping = course_.stopping;
  const Result<Portion> portion =
      portion_of(course_.state, course_.team, command.plan.sources, std::move(own).value());
  SF_TRY(portion);
  return dump_portion(routine_, command, portion.value());
}

Status Mender::resume(const wire::Repair& repair) {
  const wire::Plan& plan = repair.plan;
  course_.view = repair.view;
  course_.team.members = repair.members;
  if (is_among(course_.team.self, repair.rebuild)) course_.hit = true;
  course_.good = is_among(course_.team.self, plan.sources);

  auto restored = borrowing(course_.state, [&] {
    if (plan.origin == Origin::memory) return from_memory(repair);
    return plan.origin == Origin::snapshot ? from_snapshot(plan.stamp)
                                           : from_checkpoint(plan.recall);
  });
  SF_TRY(restored);
  SF_TRY(course_.take_bearings());
  if (plan.origin == Origin::memory) SF_TRY(follow_interludes(restored.value()));

  SF_TRY(roll_back(repair, restored.value()));
  Ballot ready{.checkpoint = upkeep_.checkpoint_overdue() ? 1U : 0U};
  SF_TRY(course_.vote(wire::Kind::resume, ready));
  upkeep_.settle(ready.checkpoint != 0);
  course_.holding = repair.hold;
  resumed_ = true;
  frontier_ = repair.frontier;
  return {};
}

Result<std::optional<Own>> Mender::from_memory(const wire::Repair& repair) {
  const Team& team = course_.team;
  course_.step = repair.plan.stamp.step;
  if (!course_.good) {  // The sources' prevail.
    course_.position = 0;
    course_.interludes = {};
  }
  SF_TRY(transfer(course_.context, team, repair.plan.sources, course_.step, course_.state));
  for (const wire::Move& move : repair.moves) {
    const std::string_view set = team.names.at(move.set);
    if (move.from == team.self)
      SF_TRY(insist(call(phases_.send, set, team.place_of(move.to)), "failed to send"));
    if (move.to == team.self)
      SF_TRY(insist(call(phases_.receive, set, team.place_of(move.from)), "failed to receive"));
  }

  Result<Own> own = course_.vault.load(course_.step);
  if (!own.ok() && is_among(team.self, repair.newcomers)) {
    const std::vector<Step> kept = course_.vault.steps();
    if (kept.empty()) return std::optional<Own>();
    own = course_.vault.load(kept.back());
  }
  SF_TRY(own);
  if (own.value().stop_requested) course_.stop_requested = true;
  return std::optional(std::move(own).value());
}

/// A rank may have died between an interlude's commit and its note of that. What it had saved for
/// the vote is then its state.
Status Mender::follow_interludes(std::optional<Own>& own) {
  if (!own || own->position != course_.position || own->interludes == course_.interludes) return {};
  Result<Own> voted = course_.vault.load(successor(course_.step));
  if (!voted.ok() || voted.value().position != course_.position ||
      voted.value().interludes != course_.interludes) {
    return {};  // It was absent from that interlude.
  }
  own = std::move(voted).value();
  if (own->stop_requested) course_.stop_requested = true;
  return course_.vault.amend(course_.step, *own);
}

Result<std::optional<Own>> Mender::from_snapshot(wire::Stamp stamp) {
  course_.step = stamp.step;
  const Result<Portion> portion = upkeep_.snapshots().open(stamp);
  if (!portion.ok()) {
    // It now reads as absent, so the next plan is for an earlier copy.
    SF_TRY(course_.context.alert_controller(
        wire::Alarm{FaultKind::memory, "its snapshot is damaged: " + portion.error().message()}));
    return Error(ErrorKind::peer_failed, portion.error().message());
  }
  SF_TRY(assemble(course_.context, course_.team, portion.value(), stamp.step, course_.state));
  return std::optional(go_back_to(portion.value().own));
}

Result<std::optional<Own>> Mender::from_checkpoint(const wire::Recall& recall) {
  SF_TRY(insist(call(phases_.load, course_.hit.load()), "failed to prepare for a checkpoint"));
  const bool verified = recall.untainted && upkeep_.verifies();
  auto found = upkeep_.checkpoints().load(course_.state, recall.latest, verified);
  if (found.ok() && !found.value()) {
    found = Error(
        ErrorKind::not_found,
        fmt::format("there is none{}{}", verified ? " that was verified" : "",
                    recall.latest ? fmt::format(" up to step {}", number(*recall.latest)) : ""));
  }
  if (!found.ok()) return insist(found.error(), "could not load a checkpoint").error();
  const Checkpoints::Loaded& loaded = found.value().value();
  course_.step = loaded.step;
  go_back_to(loaded.own);
  return loaded.has_own ? std::optional(loaded.own) : std::nullopt;
}

const Own& Mender::go_back_to(const Own& own) {
  course_.position = own.position;
  course_.interludes = own.interludes;
  course_.stopping = own.stopping;
  course_.stop_requested = own.stop_requested;
  return own;  // NOLINT(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
}

Status Mender::roll_back(const wire::Repair& repair, const std::optional<Own>& own) {
  const wire::Plan& plan = repair.plan;
  if (own) SF_TRY(course_.state.load_own(own->bytes));
  if (plan.origin != Origin::memory || is_among(course_.team.self, repair.newcomers)) {
    const auto snapshot =
        plan.origin == Origin::snapshot ? std::optional(plan.stamp) : std::nullopt;
    SF_TRY(insist(upkeep_.start_over(snapshot), "could not keep its state"));
  }
  course_.good = true;
  course_.hit = false;
  return insist(call(phases_.rollback, number(course_.step)), "failed to roll back");
}

/// An error that no further fault explains would come again, so the controller is to give up.
Status Mender::insist(const Status& outcome, std::string_view deed) {
  if (outcome.ok() || course_.is_fault(outcome)) return outcome;
  const std::string account = account_of(deed, outcome.error());
  SF_TRY(course_.context.alert_controller(wire::Setback{account}));
  return Error(ErrorKind::peer_failed, account);
}

}  // namespace standfast::state
