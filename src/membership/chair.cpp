#include "membership/chair.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/limits.hpp"
#include "membership/detector.hpp"

namespace standfast::membership {
namespace {

constexpr std::size_t kDecreeBytes = limits::kMiB;  // Further motions wait for the next decree.

}  // namespace

void Chair::hear(Instant now, HostId from, const Promise& promise) {
  if (promise.ballot != ballot_) return;
  promised_.insert(from);
  mandate_ = mandate_ || minutes_.roll.is_quorum(promised_);
  const auto order = [](const Accept& vote) { return std::tuple(vote.decree.slot, vote.ballot); };
  if (promise.accepted && (!inherited_ || order(*promise.accepted) > order(*inherited_)))
    inherited_ = promise.accepted;
  note(now, from, promise.applied);
  if (!seated_ && mandate_) seat(now);
}

void Chair::hear(HostId from, const Accepted& accepted) {
  if (!proposal_ || accepted.ballot != ballot_ || accepted.slot != proposal_->decree.slot) return;
  const bool chosen = minutes_.roll.is_quorum(accepted_);
  accepted_.insert(from);
  if (!chosen && minutes_.roll.is_quorum(accepted_))
    minutes_.send(minutes_.self, Chosen{proposal_->decree});
}

void Chair::hear(Instant now, HostId from, const Pulse& pulse) {
  if (!seated_ || !minutes_.roll.has(from)) return;
  note(now, from, pulse.applied);
  followers_[from].echo = pulse.count;
  followers_[from].answered = true;  // Not by a promise, which may be of any age.
  raise_floor();
}

void Chair::note(Instant now, HostId from, Slot applied) {
  if (from == minutes_.self || !minutes_.roll.has(from)) return;
  Follower& follower = followers_[from];
  follower.heard = now;
  progress_.insert(applied);
  if (const std::optional<Slot> before = std::exchange(follower.applied, applied)) {
    progress_.erase(progress_.find(*before));
    return;
  }
  minutes_.update(from, applied);
  if (proposal_) minutes_.send(from, *proposal_);
  follower.offered = proposal_.has_value();
}

void Chair::seat(Instant now) {
  seated_ = true;
  last_decree_ = now;
  const Duration grace = 2 * beat_interval(minutes_.timeout);
  for (const HostId host : minutes_.roll.hosts) {
    if (host != minutes_.self)
      followers_.try_emplace(host, host == suspect_ ? now - minutes_.timeout + grace : now);
  }
  beat();
}

void Chair::tick(Instant now) {
  due_ = true;
  if (!seated_ && mandate_) seat(now);
  canvass();
  if (!seated_) return;
  backed_ = backed(now, minutes_.timeout / 2);
  if (!backed_) excused_until_ = now + minutes_.timeout / 2;
  raise_floor();  // With no follower left, no pulse would.
  beat();
}

/// The voters change, so the promises that it has may cease to be a quorum.
void Chair::canvass() {
  if (mandate_) return;
  for (const HostId voter : minutes_.roll.voters) {
    if (!promised_.contains(voter))
      minutes_.send(voter, Prepare{ballot_, minutes_.standing.applied});
  }
}

void Chair::beat() {
  for (const auto& [host, follower] : followers_)
    minutes_.send(host, Beat{ballot_, backed_ ? follower.echo : 0, minutes_.standing.floor});
}

void Chair::announce(const Decree& decree) {
  const bool own = proposal_ && proposal_->decree == decree;
  std::vector<HostId> having;
  std::vector<HostId> lacking;
  for (auto& [host, follower] : followers_)
    (std::exchange(follower.offered, false) && own ? having : lacking).push_back(host);
  minutes_.post(having, Carried{ballot_, decree.slot});
  if (!lacking.empty()) minutes_.post(lacking, Chosen{decree});
}

/// Those that are no longer in the job.
void Chair::dismiss_followers() {
  std::erase_if(followers_, [&](const auto& entry) {
    const auto& [host, follower] = entry;
    if (minutes_.roll.has(host)) return false;
    if (follower.applied) progress_.erase(progress_.find(*follower.applied));
    return true;
  });
}

void Chair::advance(Instant now, const Decree& decree) {
  mandate_ = minutes_.roll.is_quorum(promised_);
  announce(decree);  // A host that the decree removes is told too.
  dismiss_followers();
  // Another's decree may have taken the slot. A motion that counts twice is ignored.
  if (proposal_ && proposal_->decree != decree) {
    const std::vector<Motion>& lost = proposal_->decree.motions;
    motions_.insert(motions_.begin(), lost.begin(), lost.end());
  }
  proposal_.reset();
  accepted_.clear();
  last_decree_ = now;
  due_ = false;
  if (!seated_) return;
  for (const HostId host : minutes_.roll.hosts) {
    if (host != minutes_.self) followers_.try_emplace(host, now);
  }
  canvass();
  raise_floor();
}

void Chair::raise_floor() {
  const Slot before = minutes_.standing.floor;
  Slot least = minutes_.standing.applied;
  if (!progress_.empty()) least = std::min(least, *progress_.begin());
  if (progress_.size() == followers_.size()) minutes_.raise_floor(least);
  if (minutes_.roll.over && minutes_.standing.floor > before)
    beat();  // All are waiting for this to exit.
}

void Chair::propose(Instant now) {
  if (!seated_ || proposal_ || minutes_.roll.over || !mandate_) return;
  if (inherited_ && inherited_->decree.slot == minutes_.next()) {
    proposal_ = {ballot_, inherited_->decree};
  } else {
    Decree decree = draft(now);
    if (decree.motions.empty() && decree.silent.empty() && !(due_ && minutes_.roll.waiting)) return;
    proposal_ = {ballot_, std::move(decree)};
  }
  minutes_.post(minutes_.roll.voters, *proposal_);
  for (const HostId voter : minutes_.roll.voters) {
    // One that has not been heard from may not have been admitted yet.
    if (const auto found = followers_.find(voter); found != followers_.end())
      found->second.offered = found->second.applied.has_value();
  }
}

Decree Chair::draft(Instant now) {
  Decree decree{minutes_.next(), minutes_.standing.time + (now - last_decree_), {}, silent(now)};
  for (std::size_t bytes = 0; !motions_.empty() && bytes < kDecreeBytes; motions_.pop_front()) {
    bytes += motions_.front().entry.size();
    decree.motions.push_back(std::move(motions_.front()));
  }
  // If it is this host that is cut off, the decree could outlast the cut and exclude the innocent.
  if (!decree.silent.empty() && (now < excused_until_ || !backed(now, minutes_.timeout / 2)))
    decree.silent.clear();
  return decree;
}

std::vector<HostId> Chair::silent(Instant now) {
  if (now < calm_until_) return {};
  calm_until_ = now + minutes_.timeout;
  std::vector<HostId> hosts;
  for (const auto& [host, follower] : followers_) {
    calm_until_ = std::min(calm_until_, follower.heard + minutes_.timeout);
    if (now - follower.heard >= minutes_.timeout) hosts.push_back(host);
  }
  return hosts;
}

bool Chair::backed(Instant now, Duration span) const {
  std::set<HostId> heard{minutes_.self};
  for (const auto& [host, follower] : followers_) {
    if (follower.answered && now - follower.heard < span) heard.insert(host);
  }
  return minutes_.roll.is_quorum(heard);
}

}  // namespace standfast::membership
