#include "recovery/group.hpp"

#include <utility>

namespace standfast::recovery {
namespace {

void send(const std::set<Rank>& ranks, const wire::ToRank& message, Effects& out) {
  for (const Rank rank : ranks) out.emplace_back(Send{rank, message});
}

}  // namespace

void Group::attach(Rank rank, Effects& out) {
  attached_.insert(rank);
  // Nothing can have completed without it, so no agreement waits for its report.
  if (agreement_) send({rank}, wire::Stop{id_}, out);
  if (verdict_) send({rank}, *verdict_, out);
}

void Group::subscribe(Rank rank, Effects& out) {
  subscribed_.insert(rank);
  for (const auto& [peer, departure] : departed_) send({rank}, departure, out);
  if (silenced_) send({rank}, *silenced_, out);
}

void Group::depart(Rank rank, const std::string& account, bool clean,
                   const wire::Progress* progress, Effects& out) {
  if (present_.erase(rank) == 0) return;
  attached_.erase(rank);
  subscribed_.erase(rank);
  stop(out);
  if (progress != nullptr) agreement_->report(rank, *progress);
  if (!verdict_) agreement_->lose(rank, account, clean);
  const wire::Departed departure{id_, rank, clean, {ErrorKind::peer_failed, account, {rank}}};
  departed_.emplace(rank, departure);
  // Even those who use no messages would go on dialling a dead rank.
  send(clean ? subscribed_ : attached_, departure, out);
}

void Group::complain(const wire::Failure& cause, Effects& out) {
  stop(out);
  if (!verdict_) agreement_->complain(cause);
  if (silenced_) return;
  silenced_ = {id_, std::nullopt, false, cause};
  send(subscribed_, *silenced_, out);
}

void Group::report(Rank rank, const wire::Progress& progress) {
  if (agreement_) {
    agreement_->report(rank, progress);
  } else {
    early_reports_.emplace(rank, progress);
  }
}

void Group::count_heads(Rank rank, Sequence sequence, Instant due, Effects& out) {
  if (agreement_) return;
  headcounts_.try_emplace(sequence, wire::Muster{id_, sequence}, members_, attached_, due, out)
      .first->second.add_asker(rank);
}

void Group::hear(Rank rank, const wire::Presence& presence) {
  if (const auto found = headcounts_.find(presence.sequence); found != headcounts_.end())
    found->second.hear(rank, presence.begun);
}

void Group::conclude_headcounts(Instant now, Effects& out) {
  std::erase_if(headcounts_, [&](const auto& entry) { return entry.second.conclude(now, out); });
}

std::optional<Rank> Group::overdue(Instant now, Duration patience) {
  if (!agreement_ || agreement_->awaited().empty()) return std::nullopt;
  stopped_at_ = stopped_at_.value_or(now);
  if (now - *stopped_at_ < patience) return std::nullopt;
  return *agreement_->awaited().begin();
}

bool Group::decide(Effects& out) {
  if (!agreement_ || verdict_ || !agreement_->awaited().empty()) return false;
  verdict_ = agreement_->verdict();
  send(attached_, *verdict_, out);
  return true;
}

void Group::stop(Effects& out) {
  if (agreement_) return;
  agreement_.emplace(id_, attached_);
  headcounts_.clear();
  for (const auto& [rank, progress] : std::exchange(early_reports_, {}))
    agreement_->report(rank, progress);
  send(attached_, wire::Stop{id_}, out);
}

}  // namespace standfast::recovery
