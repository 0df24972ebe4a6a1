#include "channel/lobby.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/limits.hpp"

namespace standfast::channel {
namespace {

using namespace std::chrono_literals;

// At either limit one is closed. A peer whose link that was dials again.
constexpr std::size_t kGuests = limits::kRanks;
constexpr std::ptrdiff_t kUnheardGuests = 128;
constexpr std::size_t kAtOnce = 32;  // Further links wait for the next poll.

constexpr Duration kDeadline = 10s;
constexpr Duration kGrace = 1s;  // One that has stayed longer may be closed to make room.

bool is_unheard(const Handshake& guest) { return guest.unheard(); }

}  // namespace

bool Lobby::admit(Office& office, Instant now) {
  std::size_t newcomers = 0;
  starved_ = false;
  while (newcomers < kAtOnce) {
    auto link = office.medium->accept();
    if (!link.ok()) {
      if (evict_stray(now, newcomers)) continue;
      starved_ = true;
      break;
    }
    if (!link.value()) break;
    if (guests_.size() >= kGuests) {
      if (!evict_stray(now, newcomers)) guests_.pop_front();
    } else if (std::count_if(guests_.begin(), guests_.end(), is_unheard) >= kUnheardGuests) {
      guests_.erase(std::find_if(guests_.begin(), guests_.end(), is_unheard));
    }
    guests_.emplace_back(office, std::move(link).value(), std::nullopt, now);
    ++newcomers;
  }
  return newcomers != 0;
}

/// The `newcomers` have had no chance to be heard.
bool Lobby::evict_stray(Instant now, std::size_t newcomers) {
  const auto end = std::prev(guests_.end(), static_cast<std::ptrdiff_t>(newcomers));
  const auto stray = std::find_if(guests_.begin(), end, [&](const Handshake& guest) {
    return guest.unheard() || now - guest.began() >= kGrace;
  });
  if (stray == end) return false;
  guests_.erase(stray);
  return true;
}

std::list<Handshake> Lobby::advance(Instant now) {
  std::list<Handshake> over;
  for (auto next = guests_.begin(); next != guests_.end();) {
    const auto guest = next++;
    const Handshake::State state = guest->advance();
    if (state == Handshake::State::done || state == Handshake::State::refused) {
      over.splice(over.end(), guests_, guest);
    } else if (state == Handshake::State::failed || now - guest->began() >= kDeadline) {
      guests_.erase(guest);
    }
  }
  return over;
}

}  // namespace standfast::channel
