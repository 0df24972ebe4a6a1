#include "store/fences.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <span>
#include <string>

#include "base/text.hpp"

namespace standfast::store {
namespace {

constexpr std::size_t kCulpritsShown = 4;  // Of any more, an error gives only the numbers.

wire::Failure accuse(ErrorKind kind, std::vector<Rank> culprits,
                     const std::function<std::string(Rank)>& account) {
  std::string text = account(culprits.front());
  for (std::size_t index = 1; index < std::min(culprits.size(), kCulpritsShown); ++index)
    text += "; " + account(culprits[index]);
  if (culprits.size() > kCulpritsShown)
    text += "; likewise " + name_ranks(std::span(culprits).subspan(kCulpritsShown));
  return {kind, std::move(text), std::move(culprits)};
}

bool is_well_formed(const Arrival& arrival, std::size_t size) {
  const std::vector<Rank>& members = arrival.members;
  return std::ranges::adjacent_find(members, std::greater_equal()) == members.end() &&
         std::ranges::binary_search(members, arrival.rank) && index_of(members.front()) < size &&
         index_of(members.back()) < size;
}

}  // namespace

Fences::Fences(const wire::Layout& layout) {
  for (const wire::Site& site : layout.sites) seats_.push_back({layout.hosts[site.host].id});
}

void Fences::arrive(Instant now, const Arrival& arrival) {
  const Guest guest{arrival.rank, arrival.ticket, arrival.edition};
  const auto refuse = [&](wire::Failure failure) {
    news_.emplace_back(Decision{{guest}, std::move(failure)});
  };
  if (!is_well_formed(arrival, seats_.size())) {
    refuse({ErrorKind::invalid_argument, "its members are not ranks of this job", {}});
    return;
  }
  if (seats_[index_of(arrival.rank)].loss) return;
  if (veto_ && !arrival.replaying) {
    refuse(*veto_);
    return;
  }
  Meeting* meeting = meeting_for(arrival);
  if (meeting == nullptr) {
    refuse({ErrorKind::invalid_argument,
            fmt::format("the job has {} fences in flight, which is the limit", kOpenFences),
            {}});
    return;
  }
  const Duration timeout = std::clamp(arrival.timeout, Duration::zero(), kForever);
  if (meeting->guests.empty() || now + timeout < meeting->due) {
    meeting->due = now + timeout;
    meeting->timeout = timeout;
  }
  meeting->missing.erase(arrival.rank);
  meeting->guests.push_back(guest);
  settle(*meeting);
  drop_finished();
}

Fences::Meeting* Fences::meeting_for(const Arrival& arrival) {
  for (Meeting& meeting : open_) {
    if (meeting.replay == arrival.replaying && meeting.missing.contains(arrival.rank) &&
        meeting.members == arrival.members)
      return &meeting;
  }
  if (open_.size() == kOpenFences) {
    const auto idle =
        std::ranges::find_if(open_, [](const Meeting& m) { return m.guests.empty(); });
    if (idle == open_.end()) return nullptr;
    open_.erase(idle);
  }
  open_.push_back(
      {arrival.members, arrival.replaying, {arrival.members.begin(), arrival.members.end()}});
  return &open_.back();
}

std::vector<Rank> Fences::awaited(const Meeting& meeting) const {
  std::vector<Rank> ranks;
  for (const Rank rank : meeting.missing) {
    const Seat& seat = seats_[index_of(rank)];
    if (!meeting.replay || (!seat.absent && (seat.loss || seat.fresh))) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<Rank> Fences::awaited_by(Rank rank) const {
  const auto found = std::ranges::find_if(open_, [&](const Meeting& meeting) {
    return std::ranges::count(meeting.guests, rank, &Guest::rank) > 0;
  });
  return found != open_.end() ? awaited(*found) : std::vector<Rank>();
}

/// Ranks often leave because of a fault, so they are named only if there is none.
std::optional<wire::Failure> Fences::losses_of(const Meeting& meeting) const {
  std::vector<Rank> failed;
  std::vector<Rank> left;
  for (const Rank rank : meeting.members) {
    const Seat& seat = seats_[index_of(rank)];
    if (seat.loss && !seat.clean) failed.push_back(rank);
    if (seat.loss && seat.clean && meeting.missing.contains(rank)) left.push_back(rank);
  }
  if (failed.empty() && left.empty()) return std::nullopt;
  return accuse(ErrorKind::peer_failed, failed.empty() ? left : failed,
                [&](Rank rank) { return seats_[index_of(rank)].loss->text; });
}

void Fences::settle(Meeting& meeting) {
  if (!meeting.replay && !meeting.failure) meeting.failure = losses_of(meeting);
  if (meeting.guests.empty() || (!meeting.failure && !awaited(meeting).empty())) return;
  news_.emplace_back(Decision{std::exchange(meeting.guests, {}), meeting.failure});
}

/// A replay is kept until `resume`, for replacements that are yet to start.
void Fences::drop_finished() {
  const auto is_lost = [&](Rank rank) { return seats_[index_of(rank)].loss.has_value(); };
  std::erase_if(open_, [&](const Meeting& meeting) {
    return !meeting.replay && meeting.guests.empty() &&
           std::ranges::all_of(meeting.missing, is_lost);
  });
}

std::vector<Decision> Fences::tick(Instant now, const membership::View& view) {
  std::vector<Decision> missed;
  for (Meeting& meeting : open_) {
    if (meeting.guests.empty() || now < meeting.due) continue;
    wire::Failure failure = accuse(ErrorKind::timeout, awaited(meeting), [&](Rank rank) {
      return view.name(rank) + " did not arrive within " + name_duration(meeting.timeout);
    });
    if (!meeting.replay) meeting.failure = failure;
    missed.push_back({std::exchange(meeting.guests, {}), std::move(failure)});
  }
  news_.insert(news_.end(), missed.begin(), missed.end());
  return missed;
}

bool Fences::waiting() const {
  return std::ranges::any_of(open_, [](const Meeting& m) { return !m.guests.empty(); });
}

void Fences::lose(Rank rank, const wire::Failure& failure, bool clean) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.loss) return;
  seat.loss = failure;
  seat.clean = clean;
  announce(rank);
  for (Meeting& meeting : open_) {
    if (meeting.replay && std::ranges::binary_search(meeting.members, rank)) {
      std::erase_if(meeting.guests, [&](const Guest& guest) { return guest.rank == rank; });
      meeting.missing.insert(rank);  // The next holder starts from the top.
    }
    settle(meeting);
  }
  drop_finished();
}

void Fences::lose_host(HostId host) {
  for (const Rank rank : all_ranks(seats_.size())) {
    Seat& seat = seats_[index_of(rank)];
    if (seat.host != host || std::exchange(seat.host_lost, true)) continue;
    announce(rank);
  }
}

void Fences::renew(Rank rank, HostId host) {
  Seat& seat = seats_[index_of(rank)];
  seat = {.host = host, .tenure = successor(seat.tenure), .fresh = true};
  announce(rank);
}

void Fences::drop(Rank rank) {
  seats_[index_of(rank)].absent = true;
  announce(rank);
  for (Meeting& meeting : open_) settle(meeting);
}

void Fences::disband(const wire::Failure& cause) {
  for (Meeting& meeting : open_) {
    if (!meeting.guests.empty()) news_.emplace_back(Decision{std::move(meeting.guests), cause});
  }
  open_.clear();
}

void Fences::veto(const wire::Failure& cause) {
  if (veto_) return;
  veto_ = cause;
  disband(cause);
  news_.emplace_back(Veto{cause});
}

void Fences::resume() {
  if (!veto_) return;
  disband(*veto_);
  veto_.reset();
  for (Seat& seat : seats_) seat.fresh = false;
  news_.emplace_back(Veto{});
}

std::vector<News> Fences::recap() const {
  std::vector<News> news{Veto{veto_}};
  for (const Rank rank : all_ranks(seats_.size()))
    news.emplace_back(Seated{rank, seats_[index_of(rank)]});
  return news;
}

}  // namespace standfast::store
