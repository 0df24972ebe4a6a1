#include "channel/dialler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace standfast::channel {
namespace {

using namespace std::chrono_literals;

// An address has this head start on the next, or less if that is needed to start all in a round.
constexpr Duration kHeadStart = 100ms;
constexpr Duration kRound = 400ms;
// An attempt is made afresh if no machine answers it, since the kernel's own retries slow down;
// and, far later, if no process does, since each one stays in that process's backlog.
constexpr Duration kMachineDeadline = 500ms;
constexpr Duration kProcessDeadline = 2min;
// The pause after a failure doubles between these.
constexpr Duration kShortestPause = 10ms;
constexpr Duration kLongestPause = 200ms;
constexpr Duration kPauseWhenRefused = 2s;

}  // namespace

void Dialler::set(const std::vector<wire::Address>& addresses) {
  std::erase_if(routes_, [&](const Route& route) {
    return route.listed &&
           std::find(addresses.begin(), addresses.end(), route.address) == addresses.end();
  });
  for (const wire::Address& address : addresses) {
    const auto same = [&](const Route& route) { return route.address == address; };
    if (std::none_of(routes_.begin(), routes_.end(), same)) routes_.push_back({address});
  }
}

void Dialler::prefer(const wire::Address& address) {
  const auto found = std::find_if(routes_.begin(), routes_.end(),
                                  [&](const Route& route) { return route.address == address; });
  if (found == routes_.end()) {
    routes_.insert(routes_.begin(), Route{address, false});
  } else {
    std::rotate(routes_.begin(), found, found + 1);
  }
}

void Dialler::pass_over() {
  if (routes_.empty()) return;
  stop();
  routes_.front().outcome = "links are made, but the frames do not get through (check the MTU)";
  std::rotate(routes_.begin(), routes_.begin() + 1, routes_.end());
}

std::unique_ptr<Handshake> Dialler::advance(Office& office, PeerId peer, Instant now) {
  for (Route& route : routes_) {
    if (!route.attempt || !review(route, now)) continue;
    auto done = std::move(route.attempt);
    route.next_try = now + kLongestPause;  // In case the conversation will not have it.
    prefer(wire::Address(route.address));
    return done;
  }
  while (now >= next_start_) {
    Route* next = nullptr;
    for (Route& route : routes_) {
      if (route.attempt || route.next_try > now) continue;
      if (next == nullptr || route.next_try < next->next_try) next = &route;
    }
    if (next == nullptr) break;
    next_start_ = now + std::min<Duration>(kHeadStart, kRound / std::ssize(routes_));
    next->attempt =
        std::make_unique<Handshake>(office, office.medium->dial(next->address), peer, now);
    review(*next, now);
  }
  return nullptr;
}

/// True if its attempt is done. One that has come to nothing is cleared away.
bool Dialler::review(Route& route, Instant now) {
  const Handshake::State state = route.attempt->advance();
  if (state == Handshake::State::done) return true;
  if (state == Handshake::State::waiting) {
    const bool unheard = route.attempt->unheard();
    const Duration waited = now - route.attempt->began();
    route.kept_waiting = !unheard && (route.outcome.empty() || waited >= kMachineDeadline);
    if (waited < (unheard ? kMachineDeadline : kProcessDeadline)) return false;
    route.outcome = "no answer";
    route.next_try = now;
  } else {
    route.outcome = route.attempt->trouble();
    route.pause = std::clamp(2 * route.pause, kShortestPause, kLongestPause);
    route.next_try = now + (state == Handshake::State::refused ? kPauseWhenRefused : route.pause);
  }
  route.attempt.reset();
  route.kept_waiting = false;
  next_start_ = now;
  return false;
}

void Dialler::stop() {
  for (Route& route : routes_) route = Route{route.address, route.listed};
  next_start_ = Instant::min();
}

std::string Dialler::account() const {
  if (routes_.empty()) return "its addresses are not known, and it has not called";
  std::string text;
  for (const Route& route : routes_) {
    std::string_view outcome = route.outcome;
    if (outcome.empty()) outcome = "no answer";
    if (route.kept_waiting) outcome = "connected, but nothing answers";
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", route.address.text(), outcome);
  }
  return text;
}

bool Dialler::kept_waiting() const {
  return std::any_of(routes_.begin(), routes_.end(),
                     [](const Route& route) { return route.kept_waiting; });
}

}  // namespace standfast::channel
