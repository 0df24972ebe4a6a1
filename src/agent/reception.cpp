#include "agent/reception.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

namespace standfast::agent {

Reception::Reception(os::Fd socket, const std::vector<Rank>& ranks, launch::Lookout lookout,
                     os::EventLoop& loop, Listener listener)
    : lookout_(std::move(lookout)), loop_(loop), listener_(std::move(listener)) {
  for (const Rank rank : ranks) guests_.try_emplace(rank);
  door_.emplace(
      std::move(socket), loop_,
      Door::Listener{[this](Caller caller) { receive(std::move(caller)); }, listener_.failed});
}

Reception::~Reception() {
  for (const auto& [rank, guest] : guests_) unwatch(guest);
}

bool Reception::deserted() const {
  return std::ranges::all_of(guests_, [](const auto& each) { return each.second.gone; });
}

void Reception::refuse_all(const std::string& reason) {
  for (auto& [rank, guest] : guests_) {
    if (guest.caller) refuse(guest.caller->connection, "the job failed: " + reason);
    guest.caller.reset();
  }
}

void Reception::receive(Caller caller) {
  const auto found = caller.hello.rank ? guests_.find(*caller.hello.rank) : guests_.end();
  if (found == guests_.end()) {
    turn_away(caller.connection, "it is not one of the ranks that this host awaits");
    return;
  }
  Guest& guest = found->second;
  // The next program of the same launch: it is hung up on, and asks again until it has its own
  // agent.
  if (guest.gone || (guest.called && guest.process.has_ended())) return;
  if (guest.called) {
    turn_away(caller.connection,
              fmt::format("its rank was taken by process {}", guest.process.pid()));
    return;
  }
  guest.called = true;
  guest.voice = std::move(caller.voice);
  watch(guest, caller.connection.peer_pid());
  guest.caller = std::move(caller);
}

void Reception::check(Instant now) {
  bool unseen = false;
  for (auto& [rank, guest] : guests_) {
    if (guest.gone) continue;
    if (guest.caller) ++guest.caller->lifeline->agent_beats;
    if (guest.process.has_ended()) see_off(guest);
    unseen = unseen || (!guest.called && guest.process.pid() == 0);
  }
  if (unseen) look_for_absentees(now);
}

void Reception::look_for_absentees(Instant now) {
  std::set<int> known;
  for (const auto& [rank, guest] : guests_) {
    if (!guest.gone && guest.process.pid() != 0) known.insert(guest.process.pid());
  }
  const launch::Lookout::Survey survey = lookout_.survey(known);
  // With nobody here to wait for it, a process that cannot be seen is not waited for either.
  const bool conclusive =
      now.time_since_epoch() >= launch::Lookout::kGrace && (!survey.unexplained || known.empty());
  for (auto& [rank, guest] : guests_) {
    if (guest.gone || guest.called || guest.process.pid() != 0) continue;
    if (const auto child = survey.children.find(rank); child != survey.children.end()) {
      watch(guest, child->second);
    } else if (conclusive && !survey.seen.contains(rank)) {
      see_off(guest);
    }
  }
}

void Reception::watch(Guest& guest, int pid) {
  unwatch(guest);
  guest.process = os::ProcessHandle(pid);
  if (guest.process.fd() >= 0)
    loop_.on_readable(guest.process.fd(), [this, &guest] { see_off(guest); });
  review_soon();
}

void Reception::unwatch(const Guest& guest) {
  if (guest.process.fd() >= 0) loop_.forget(guest.process.fd());
}

void Reception::see_off(Guest& guest) {
  unwatch(guest);
  guest.gone = true;
  guest.exit = guest.process.exit();
  guest.process.close();
  guest.caller.reset();
  guest.voice = os::Fd();
  review_soon();
}

void Reception::review_soon() {
  if (!std::exchange(reviewing_, true)) loop_.post([this] { review(); });
}

void Reception::review() {
  reviewing_ = false;
  const auto is_awaited = [](const auto& each) { return !each.second.called && !each.second.gone; };
  if (std::ranges::none_of(guests_, is_awaited)) door_.reset();

  // A launcher takes a rank for ended only once its pipes are closed, so the agent speaks through
  // one that lives. Its standard output leads nowhere.
  const auto speaker =
      std::ranges::find_if(guests_, [](const auto& each) { return each.second.voice.valid(); });
  ::dup2(speaker != guests_.end() ? speaker->second.voice.get() : STDOUT_FILENO, STDERR_FILENO);
  listener_.changed();
}

}  // namespace standfast::agent
