#include "agent/farewell.hpp"

#include <csignal>
#include <utility>

namespace standfast::agent {
namespace {

constexpr Duration kNotice = std::chrono::seconds(5);  // Between a request to end and SIGKILL.
constexpr int kNothingStarted = 2;

}  // namespace

/// The host stays in the job meanwhile, so that all hosts end with the job's own status.
void Farewell::await_ranks(Duration grace) {
  ties_.journal.hush();
  ties_.loop.after(grace, [this] {
    if (working()) ties_.deck->ask_to_end({SIGTERM});
  });
  ties_.loop.after(grace + kNotice, [this] { ties_.deck->kill_all(); });
}

void Farewell::close(Ending ending, os::Signal signal) {
  if (!working()) return;
  if (!ties_.deck) {
    end_now(std::move(ending));
    return;
  }
  resolve(std::move(ending));
  ties_.journal.hush();
  enter(Phase::closing, kNotice);
  ties_.submit(recovery::entry::Closing{ending_->reason});
  ties_.deck->ask_to_end(signal);
}

void Farewell::end_now(Ending ending) {
  if (!hosting()) return;
  resolve(std::move(ending));
  if (ties_.deck) ties_.deck->kill_all();
  if (!ties_.deck || !ties_.mesh) {
    abandon(ending_->reason);
    return;
  }
  ties_.journal.hush();
  enter(Phase::parting, ties_.heartbeat_timeout());
  ties_.submit(recovery::entry::Quit{ending_->reason});
}

void Farewell::end_soon(Ending ending) {
  resolve(ending);
  doomed_ = true;
  if (!awaits_account()) end_now(std::move(ending));
}

void Farewell::abandon(const std::string& reason) {
  resolve({ties_.deck ? 1 : kNothingStarted, reason});
  ties_.journal.hush();
  if (ties_.reception) ties_.reception->refuse_all(ending_->reason);
  if (ties_.deck && ties_.reception) ties_.deck->let_go(ending_->reason);
  if (ties_.deck && !ties_.reception) ties_.deck->kill_all();
  flush();
}

void Farewell::finish(const recovery::Finished& finished) {
  resolve({finished.status, finished.reason});
  enter(Phase::parting, 2 * ties_.heartbeat_timeout());
}

void Farewell::review() {
  if ((working() && !doomed_) || awaits_account()) return;
  if (doomed_ || (phase_ == Phase::closing && ties_.deck->deserted())) end_now(*ending_);
  if (phase_ == Phase::parting && ties_.delegate.ledger().roll().over &&
      ties_.delegate.council().all_informed())
    flush();
  if (phase_ != Phase::flushing) return;
  if (!ties_.mesh || ties_.mesh->settled()) {
    ties_.loop.stop();
  } else {
    ties_.mesh->poll();
    ties_.loop.after(std::chrono::milliseconds(1), ties_.review_soon);
  }
}

bool Farewell::awaits_account() {
  if (!ties_.helpdesk) return false;
  ties_.helpdesk->surveyor().conclude();
  return ties_.helpdesk->surveyor().gathering();
}

void Farewell::flush() {
  enter(Phase::flushing, 2 * membership::beat_interval(ties_.heartbeat_timeout()));
}

void Farewell::enter(Phase phase, Duration longest) {
  if (phase <= phase_) return;
  phase_ = phase;
  ties_.review_soon();
  ties_.loop.after(longest, [this, phase] {
    if (phase != phase_) return;
    if (phase == Phase::closing) {
      end_now(*ending_);
    } else {
      ties_.loop.stop();
    }
  });
}

}  // namespace standfast::agent
