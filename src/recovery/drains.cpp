#include "recovery/drains.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::recovery {

static_assert(Wish::migrate < Wish::shrink && Wish::shrink < Wish::dump);

void Drains::add(const membership::Applicant& host, const std::string& reason, bool due,
                 Orders& out) {
  if (hosts_.empty() && !plan_) *this = {};
  const auto [leaver, first] = hosts_.try_emplace(host.host.id, Leaver{host.name() + " " + reason});
  leaver->second.due = leaver->second.due || due;
  if (first) out.emplace_back(Drain{host, reason});
}

bool Drains::hear(const Granted& granted) {
  if (plan_ != granted.wish || granted.wish == Wish::dump) return false;
  plan_.reset();
  first_ = Wish::migrate;
  return true;
}

void Drains::hear(const Denied& denied) {
  if (plan_ != denied.wish) return;
  plan_.reset();
  denial_ = denied.reason;
  first_ = static_cast<Wish>(number(denied.wish) + 1);
}

std::vector<Rank> Drains::ranks_to_move(const Placement& placement, HostId also) const {
  return placement.where([&](const Berthing& seat) {
    return seat.host != HostId{} && (seat.host == also || hosts_.contains(seat.host));
  });
}

Result<Wish> Drains::choose(std::span<const Rank> ranks, const Controller& controller,
                            const Placement& placement) const {
  const bool replaces = placement.hosts().front().terms.replaces;
  if (first_ <= Wish::migrate && replaces && placement.has_room(ranks)) return Wish::migrate;
  const std::optional<std::string> unshrinkable = controller.against_shrinking(ranks);
  if (first_ <= Wish::shrink && !unshrinkable) return Wish::shrink;
  if (first_ <= Wish::dump && controller.can_dump()) return Wish::dump;
  if (!denial_.empty()) return Error(ErrorKind::aborted, denial_);
  return Error(ErrorKind::aborted, "no other host has room for " + name_ranks(ranks) + "; " +
                                       unshrinkable.value_or("it is too late to shrink") +
                                       "; and a dump needs --checkpoint-dir");
}

std::optional<std::string> Drains::objection(HostId host, const Controller& controller,
                                             const Placement& placement) const {
  const std::vector<Rank> ranks = ranks_to_move(placement, host);
  if (ranks.empty()) return std::nullopt;
  const Result<Wish> wish =
      (hosts_.empty() ? Drains() : *this).choose(ranks, controller, placement);
  return wish.ok() ? std::nullopt : std::optional(wish.error().message());
}

std::optional<Wished> Drains::review(const Controller& controller, const Placement& placement,
                                     Orders& out) {
  if (hosts_.empty() || !controller.protecting()) return std::nullopt;
  const bool due = std::ranges::any_of(hosts_, [](const auto& host) { return host.second.due; });
  const bool all = std::ranges::none_of(
      placement.hosts(), [&](const auto& host) { return placement.usable(host.host.id); });
  if (!due && !all) return std::nullopt;

  const std::vector<Rank> ranks = ranks_to_move(placement);
  if (ranks.empty()) {
    if (!plan_) discharge(placement, out);
    return std::nullopt;
  }
  const Result<Wish> wish = choose(ranks, controller, placement);
  if (!wish.ok()) {
    for (const auto& [host, leaver] : std::exchange(hosts_, {}))
      out.emplace_back(Discharge{host, wish.error().message()});
    return std::nullopt;
  }
  if (plan_ == wish.value() && std::ranges::includes(ranks_, ranks)) return std::nullopt;
  plan_ = first_ = wish.value();
  ranks_ = ranks;
  return Wished{first_, ranks, hosts_.at(placement.seat(ranks.front()).host).account};
}

void Drains::discharge(const Placement& placement, Orders& out) {
  std::erase_if(hosts_, [&](const auto& host) {
    if (!host.second.due || placement.needs(host.first)) return false;
    out.emplace_back(Discharge{host.first});
    return true;
  });
}

}  // namespace standfast::recovery
