#include "agent/drain.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/text.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

// timeout(1) signals its child and then its whole group, which is one request.
constexpr Duration kEcho = std::chrono::milliseconds(100);
// For the other hosts to get the same signal, so that no rank is moved to one that is going too.
constexpr Duration kGathering = std::chrono::milliseconds(500);

}  // namespace

void Drain::hear(os::Signal signal, Route route) {
  if (signal.number != SIGTERM && signal.number != SIGUSR1) {
    obey(signal);
    return;
  }
  const Duration now = os::monotonic_time();
  const Duration first = heard_.try_emplace(route, now).first->second;
  if (signal_) {
    // A rank may get one signal from Slurm and again from its launcher, at any time after.
    if (route != Route::rank && now - first > kEcho) obey(signal);
  } else if (farewell_.working() && delegate_.admitted() &&
             delegate_.ledger().controller().protecting()) {
    ask(signal);
  } else {
    obey(signal);
  }
}

void Drain::ask(os::Signal signal) {
  signal_ = signal;
  begin();
  const std::string reason = "got " + os::signal_name(signal.number);
  loop_.after(std::min(kGathering, grace_ / 4), [this, reason] {
    if (farewell_.working()) submit_(recovery::entry::Draining{reason, true});
  });
  submit_(recovery::entry::Draining{reason, false});
}

void Drain::begin() {
  if (std::exchange(begun_, true)) return;
  loop_.after(grace_, [this] {
    // With no signal, nothing hurries ranks that have finished their loop meanwhile.
    if (signal_ || delegate_.ledger().controller().protecting())
      end("--grace of " + name_duration(grace_) + " has run out");
  });
}

void Drain::end(const std::string& failure) {
  if (!farewell_.working()) return;
  journal_.drain_ended(failure);
  if (failure.empty()) {
    farewell_.end_now({0, "it was drained", signalled()});
  } else if (signal_) {
    obey(*signal_);
  } else {
    farewell_.close({1, "it was asked to drain, and " + failure}, {SIGTERM});
  }
}

void Drain::obey(os::Signal signal) {
  farewell_.close(
      {os::Exit{signal.number}.status(), "it was ended by " + os::signal_name(signal.number), true},
      signal);
}

}  // namespace standfast::agent
