#include "membership/council.hpp"

#include <algorithm>

#include "membership/detector.hpp"

namespace standfast::membership {
namespace {

// Voters stand one beat after another, so that they seldom compete. Later ones wait no longer.
constexpr std::ptrdiff_t kTurns = 5;

}  // namespace

Council::Council(Instant now, Minutes minutes, Apply apply)
    : post_(std::move(minutes.post)),
      minutes_(std::move(minutes)),
      apply_(std::move(apply)),
      now_(now),
      in_touch_(now) {
  minutes_.post = [this](std::span<const HostId> to, const Debate& message) {
    std::vector<HostId> others(to.begin(), to.end());
    if (std::erase(others, minutes_.self) > 0) inbox_.emplace_back(minutes_.self, message);
    if (!others.empty()) post_(others, message);
  };
  const bool founding = minutes_.standing.applied == Slot{};
  wait_to_stand(founding && minutes_.roll.voters.front() == minutes_.self ? 0 : kTurns);
}

std::optional<HostId> Council::controller() const {
  if (leading()) return minutes_.self;
  return leader_ ? std::optional(leader_->ballot.host) : std::nullopt;
}

bool Council::steady(Instant now, Duration span) const {
  return now - in_touch_ < minutes_.timeout / 2 && (!regained_ || now - *regained_ >= span);
}

void Council::note_touch() {
  if (now_ - std::exchange(in_touch_, now_) >= minutes_.timeout / 2) regained_ = now_;
}

void Council::submit(Instant now, Bytes entry) {
  now_ = now;
  const Motion& motion =
      unapplied_.emplace_back(Motion{minutes_.self, ++submitted_, std::move(entry)});
  if (chair_) chair_->hear(motion);
  if (leader_) minutes_.send(leader_->ballot.host, motion);
  work();
}

void Council::receive(Instant now, HostId from, Debate message) {
  now_ = now;
  inbox_.emplace_back(from, std::move(message));
  work();
}

void Council::tick(Instant now) {
  now_ = now;
  if (!member()) return;
  if (leader_ && now - leader_->heard >= minutes_.timeout) {
    suspect_ = std::exchange(leader_, std::nullopt)->ballot.host;
    wait_to_stand(0);
  }
  if (leading() && chair_->backed(now, minutes_.timeout / 2)) note_touch();
  if (leading() && !chair_->backed(now, minutes_.timeout) &&
      now - std::max(in_touch_, seated_at_) >= minutes_.timeout) {
    chair_.reset();
    wait_to_stand(0);
  }
  if (chair_) {
    chair_->tick(now);
  } else if (!leader_ && now >= stands_at_) {
    stand();
  }
  work();
}

void Council::work() {
  if (std::exchange(working_, true)) return;
  do {
    for (; !inbox_.empty() && member(); inbox_.pop_front()) {
      const auto& [from, message] = inbox_.front();
      std::visit([this, sender = from](const auto& each) { hear(sender, each); }, message);
    }
    if (chair_ && member()) chair_->propose(now_);
  } while (!inbox_.empty() && member());
  inbox_.clear();
  working_ = false;
}

/// A controller that has lost its vote keeps its role.
void Council::stand() {
  if (!chair_ && std::ranges::count(minutes_.roll.voters, minutes_.self) == 0) return;
  leader_.reset();
  chair_.emplace(minutes_, Ballot{++highest_round_, minutes_.self}, suspect_);
  for (const Motion& motion : unapplied_) chair_->hear(motion);
  chair_->tick(now_);
}

void Council::wait_to_stand(int beats) {
  std::vector<HostId> voters = minutes_.roll.voters;
  if (suspect_) std::erase(voters, *suspect_);
  const auto turn = std::min(std::ranges::find(voters, minutes_.self) - voters.begin(), kTurns);
  stands_at_ = now_ + (beats + turn) * beat_interval(minutes_.timeout);
}

/// Pulses are counted by this host's clock, so an echo shows its own age.
void Council::pulse(HostId to) {
  pulses_ = std::max(pulses_ + 1, static_cast<std::uint64_t>(now_.time_since_epoch().count()));
  minutes_.send(to, Pulse{promised_, pulses_, minutes_.standing.applied});
}

void Council::hear(HostId from, const Prepare& prepare) {
  highest_round_ = std::max(highest_round_, prepare.ballot.round);
  // What this host accepted for an earlier slot is forgotten, so it has nothing to promise on that.
  if (prepare.applied < minutes_.standing.applied) {
    minutes_.update(from, prepare.applied);
    return;
  }
  // A host that alone has lost touch with the controller does not unseat it. One that is ahead may
  // know that the controller has left.
  const bool ahead = prepare.applied > minutes_.standing.applied;
  if (controller().value_or(from) != from && from != minutes_.self && !ahead) return;
  if (prepare.ballot > promised_) {
    promised_ = prepare.ballot;
    if (chair_ && chair_->ballot() < promised_) chair_.reset();
    wait_to_stand(2);
  }
  minutes_.send(from, Promise{promised_, minutes_.standing.applied, accepted_});
}

void Council::hear(HostId from, const Promise& promise) {
  highest_round_ = std::max(highest_round_, promise.ballot.round);
  if (!chair_) return;
  const bool seated = chair_->seated();
  if (promise.ballot <= chair_->ballot()) {
    chair_->hear(now_, from, promise);
    if (!seated && chair_->seated()) seated_at_ = now_;
  } else if (seated) {
    stand();
  } else {
    chair_.reset();
    wait_to_stand(1);
  }
}

void Council::hear(HostId from, const Accept& accept) {
  highest_round_ = std::max(highest_round_, accept.ballot.round);
  if (accept.decree.slot < minutes_.next()) {
    minutes_.update(from, Slot{number(accept.decree.slot) - 1});
    return;
  }
  offers_[accept.ballot] = accept.decree;
  if (accept.decree.slot == minutes_.next() && accept.ballot >= promised_) {
    promised_ = accept.ballot;
    accepted_ = accept;
    minutes_.send(from, Accepted{accept.ballot, accept.decree.slot});
  }
}

void Council::hear(HostId from, const Accepted& accepted) {
  if (chair_) chair_->hear(from, accepted);
}

void Council::hear(HostId /*from*/, const Chosen& chosen) { learn(chosen.decree); }

void Council::hear(HostId /*from*/, const Carried& carried) {
  const auto offer = offers_.find(carried.ballot);
  if (offer != offers_.end() && offer->second.slot == carried.slot)
    learn(offers_.extract(offer).mapped());
}

void Council::learn(const Decree& decree) {
  if (decree.slot != minutes_.next()) return;
  Standing& standing = minutes_.standing;
  Decree counted{decree.slot, decree.time, {}, decree.silent};
  for (const Motion& motion : decree.motions) {
    if (!minutes_.roll.has(motion.host) || motion.number != standing.motions[motion.host] + 1)
      continue;
    ++standing.motions[motion.host];
    counted.motions.push_back(motion);
    if (motion.host == minutes_.self) unapplied_.pop_front();
  }
  standing.applied = decree.slot;
  standing.time = decree.time;
  standing.recent.push_back(decree);
  accepted_.reset();
  std::erase_if(offers_, [&](const auto& offer) { return offer.second.slot <= decree.slot; });
  minutes_.roll = apply_(counted);
  std::erase_if(standing.motions, [&](const auto& each) { return !minutes_.roll.has(each.first); });

  if (chair_) chair_->advance(now_, decree);
  if (leader_ && !minutes_.roll.has(leader_->ballot.host)) {
    leader_.reset();
    wait_to_stand(0);
  }
  if (leader_ && minutes_.roll.over) pulse(leader_->ballot.host);
}

void Council::hear(HostId from, const Beat& beat) {
  highest_round_ = std::max(highest_round_, beat.ballot.round);
  minutes_.raise_floor(beat.floor);
  // An echo that a cut or a pause has held up says nothing of the present.
  const Instant stale_from =
      Instant(Duration(static_cast<Duration::rep>(beat.echo))) + minutes_.timeout / 2;
  if (leader_ && leader_->ballot == beat.ballot) {
    pulse(from);  // Only in answer, so that a host that hears nothing falls silent.
    if (beat.echo <= leader_->echo) return;
    leader_ = {beat.ballot, std::max(leader_->heard, std::min(now_, stale_from)), beat.echo};
    if (now_ < stale_from) note_touch();
    return;
  }
  if (from == suspect_ && !leader_ && now_ >= stale_from) {
    pulse(from);  // It is followed again once it shows that it hears.
    return;
  }
  if (leader_ ? beat.ballot < leader_->ballot : leading() && beat.ballot < chair_->ballot()) return;
  chair_.reset();
  if (suspect_ != from) suspect_.reset();
  leader_ = {beat.ballot, now_, beat.echo};
  pulse(from);
  for (const Motion& motion : unapplied_) minutes_.send(from, motion);
}

void Council::hear(HostId from, const Pulse& pulse) {
  highest_round_ = std::max(highest_round_, pulse.promised.round);
  if (!leading()) return;
  if (suspect_ == from) suspect_.reset();
  if (std::max(pulse.promised, promised_) > chair_->ballot()) {
    stand();  // A candidate that came to nothing has left a promise that would block every decree.
  } else {
    chair_->hear(now_, from, pulse);
  }
}

void Council::hear(HostId /*from*/, const Motion& motion) {
  if (chair_) chair_->hear(motion);
}

}  // namespace standfast::membership
