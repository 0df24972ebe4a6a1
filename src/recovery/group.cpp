#include "recovery/group.hpp"

#include <algorithm>

namespace standfast::recovery {

bool Group::has(Rank rank) const {
  return std::ranges::count(members_, rank) > 0 && !departed_.contains(rank);
}

void Group::attach(Rank rank) {
  attached_.insert(rank);
  // Nothing can have completed without it, so no agreement waits for its report.
  if (agreement_) send({rank}, wire::Stop{id_});
  if (verdict_) send({rank}, *verdict_);
}

void Group::subscribe(Rank rank) {
  subscribed_.insert(rank);
  for (const auto& [peer, departure] : departed_) send({rank}, departure);
  if (silenced_) send({rank}, *silenced_);
}

void Group::depart(Rank rank, const std::string& account, bool clean,
                   const wire::Progress* progress) {
  if (!has(rank)) return;
  attached_.erase(rank);
  subscribed_.erase(rank);
  stop();
  if (progress != nullptr) agreement_->report(rank, *progress);
  if (!verdict_) agreement_->lose(rank, account, clean);
  const wire::Departed departure{id_, rank, clean, {ErrorKind::peer_failed, account, {rank}}};
  departed_.emplace(rank, departure);
  send(subscribed_, departure);
}

void Group::complain(const wire::Failure& cause) {
  stop();
  if (!verdict_) agreement_->complain(cause);
  if (silenced_) return;
  silenced_ = {id_, std::nullopt, false, cause};
  send(subscribed_, *silenced_);
}

void Group::report(Rank rank, const wire::Progress& progress) {
  if (agreement_) agreement_->report(rank, progress);
}

std::optional<Rank> Group::overdue(Instant now, Duration patience) {
  if (!agreement_ || agreement_->awaited().empty()) return std::nullopt;
  stopped_at_ = stopped_at_.value_or(now);
  if (now - *stopped_at_ < patience) return std::nullopt;
  return *agreement_->awaited().begin();
}

bool Group::decide() {
  if (!agreement_ || verdict_ || !agreement_->awaited().empty()) return false;
  verdict_ = agreement_->verdict();
  send(attached_, *verdict_);
  return true;
}

void Group::stop() {
  if (agreement_) return;
  agreement_.emplace(id_, attached_);
  send(attached_, wire::Stop{id_});
}

void Group::send(const std::set<Rank>& ranks, const wire::ToRank& message) {
  for (const Rank rank : ranks) effects_.emplace_back(Send{rank, message});
}

}  // namespace standfast::recovery
