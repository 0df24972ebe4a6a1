#include "state/upkeep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/try.hpp"
#include "state/comparison.hpp"

namespace standfast::state {
namespace {

bool is_due(Step step, std::uint64_t every) { return every != 0 && number(step) % every == 0; }

}  // namespace

Upkeep::Upkeep(Course& course, const Declaration& declared, const wire::Routine& routine)
    : course_(course), declared_(declared), snapshots_(course.vault) {
  if (declared.checkpoints) checkpoints_.emplace(course.context, course.team, routine);
}

Result<Portion> Upkeep::portion() {
  return portion_of(course_.state, course_.team, course_.team.members, course_.capture());
}

Status Upkeep::check(std::size_t neighbours) {
  if (!in_snapshot_mode() && !checkpoints_) return {};
  const Result<Portion> own = borrowing(course_.state, [&] { return portion(); });
  SF_TRY(own);
  if (!in_snapshot_mode()) return {};
  return Snapshots::check_room(own.value().bytes(), neighbours, course_.vault.buddied());
}

Result<bool> Upkeep::resume() {
  if (!checkpoints_) return false;
  const Result<ViewId> highest = checkpoints_->open();
  SF_TRY(highest);
  course_.view = successor(highest.value());
  const auto found = borrowing(
      course_.state, [&] { return checkpoints().load(course_.state, std::nullopt, false); });
  SF_TRY(found);
  const std::optional<Checkpoints::Loaded>& loaded = found.value();
  if (!loaded) return false;
  // A job that was stopped, and is run again, is meant to go on.
  course_.step = loaded->step;
  course_.position = loaded->own.position;
  course_.interludes = loaded->own.interludes;
  if (loaded->has_own) trouble_ = course_.state.load_own(loaded->own.bytes);
  return true;
}

Status Upkeep::before_commit() {
  const Step next = successor(course_.step);
  if (!in_snapshot_mode()) {
    at_vote_ = course_.capture();
    at_vote_.position += course_.team.members.size();
    at_vote_.interludes = {course_.team.members.size(), 0};
    return course_.vault.save(next, at_vote_);
  }
  SF_TRY(trouble_);
  SF_TRY(course_.vault.mark(next));
  // The next snapshot overwrites the last but one, so the last must be complete everywhere.
  return is_due(next, declared_.snapshot_every) ? course_.vault.await_buddy() : Status();
}

void Upkeep::after_commit() {
  if (is_due(successor(course_.step), declared_.snapshot_every)) sound_ = taken_;
  if (in_snapshot_mode() || !taken_) return;
  snapshots_.drop();  // It was parked.
  taken_ = sound_ = std::nullopt;
}

Status Upkeep::pass_boundary() {
  verified_ = false;
  snapshot_due_ = is_due(course_.step, declared_.snapshot_every);
  checkpoint_due_ = is_due(course_.step, declared_.checkpoint_every) ||
                    (declared_.checkpoint_every != 0 && course_.finished());
  if (in_snapshot_mode() || course_.hit) return {};

  const Own now = course_.capture();
  if (now.bytes == at_vote_.bytes && now.stop_requested == at_vote_.stop_requested) return {};
  if (now.bytes != at_vote_.bytes && !std::exchange(warned_, true)) {
    course_.context.warn(fmt::format(
        "per-rank state changed after the commit of step {}; a fault between a commit and the next "
        "step would not replay exactly",
        number(course_.step) - 1));
  }
  return course_.vault.amend(course_.step, now);
}

Status Upkeep::before_interlude_commit(Interludes then) {
  if (in_snapshot_mode()) return trouble_;
  at_vote_ = course_.capture();
  at_vote_.interludes = then;
  // The next step's shelf is free, and what is kept for this one must outlast a veto.
  return course_.vault.save(successor(course_.step), at_vote_);
}

Status Upkeep::pass_interlude(bool stopped_by_it) {
  checkpoint_due_ = stopped_by_it && declared_.checkpoint_every != 0 &&
                    !is_due(course_.step, declared_.checkpoint_every);
  if (in_snapshot_mode()) return {};
  return course_.vault.amend(course_.step, course_.hit ? at_vote_ : course_.capture());
}

Status Upkeep::tend() {
  // Another thread's report is on its way, and no copy is to be made of what it concerns.
  if (course_.doubted || course_.hit)
    return course_.context.alert_controller(wire::Alarm{FaultKind::memory, ""});
  if (std::exchange(snapshot_due_, false)) trouble_ = take_snapshot();
  if (verifies() && !verified_ &&
      (checkpoint_due_ || course_.holding || course_.finished() ||
       is_due(course_.step, declared_.verify_every))) {
    SF_TRY(verify());
    if (!verified_) return {};
  }
  if (std::exchange(checkpoint_due_, false)) {
    const Status saved = borrowing(course_.state, [&]() -> Status {
      const Result<Portion> own = portion();
      SF_TRY(own);
      checkpoints().save({course_.view, course_.step}, own.value(), verified_);
      return {};
    });
    SF_TRY(saved);
  }
  return checkpoints_ && course_.finished() ? checkpoints_->finish() : Status();
}

Status Upkeep::verify() {
  const auto found = borrowing(course_.state, [&] {
    return compare(course_.context, course_.team, course_.step, course_.state);
  });
  SF_TRY(found);
  const std::optional<wire::Alarm>& alarm = found.value();
  verified_ = !alarm;
  if (!alarm) return {};
  if (std::ranges::count(alarm->suspects, course_.team.self) > 0) course_.hit = true;
  return course_.context.alert_controller(*alarm);
}

Status Upkeep::take_snapshot() {
  SF_TRY(course_.vault.await_buddy());
  return borrowing(course_.state, [&]() -> Status {
    const Result<Portion> own = portion();
    SF_TRY(own);
    const wire::Stamp stamp{course_.view, course_.step};
    taken_ = sound_;
    if (in_snapshot_mode() && !sound_) SF_TRY(snapshots_.reserve(own.value().bytes()));
    SF_TRY(snapshots_.take(stamp, own.value(), sound_));
    taken_ = stamp;
    return {};
  });
}

Status Upkeep::park() {
  // Outside snapshot mode, the members may have changed since one was parked here.
  if (!in_snapshot_mode() || !taken_ || taken_->step != course_.step) {
    Status taken = take_snapshot();
    // The others now have a snapshot that this rank lacks, and would overwrite the one they share.
    if (!taken.ok()) return in_snapshot_mode() ? trouble_ = taken : taken;
  }
  return course_.vault.await_buddy();
}

Status Upkeep::start_over(std::optional<wire::Stamp> snapshot) {
  SF_TRY(std::exchange(trouble_, {}));
  taken_ = sound_ = snapshot;
  SF_TRY(course_.vault.reset(course_.step, course_.capture()));
  return in_snapshot_mode() && !snapshot ? park() : Status();
}

/// The last one may have been cut short by a fault, or be from a future that the job has left.
bool Upkeep::checkpoint_overdue() const {
  if (!checkpoints_ || declared_.checkpoint_every == 0) return false;
  const std::uint64_t step = number(course_.step);
  const std::uint64_t due = course_.finished() ? step : step - (step % declared_.checkpoint_every);
  const std::optional<wire::Stamp> last = checkpoints_->last();
  return !last || number(last->step) < due || number(last->step) > step;
}

void Upkeep::settle(bool overdue) {
  if (in_snapshot_mode()) sound_ = taken_;
  if (const auto kept = snapshots_.list(); !taken_ && !kept.empty()) taken_ = kept.front();
  snapshot_due_ = verified_ = false;
  checkpoint_due_ = overdue;
}

}  // namespace standfast::state
