#include "agent/surveyor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

using insight::Detail;
using insight::HostSight;
using insight::Picture;
using insight::Straggler;

constexpr Duration kEvery = std::chrono::seconds(1);
// For the hosts' answers, and for the controller's.
constexpr Duration kRoundPatience = Inspector::kStackPatience + std::chrono::milliseconds(300);
constexpr Duration kWantPatience = kRoundPatience + std::chrono::milliseconds(300);

/// No Poll opens these rounds, so every host must know their numbers.
std::uint64_t round_of(const recovery::Stalled& stall) { return ~stall.number; }

std::string account_of(const Picture& picture) {
  return picture.account.waits.empty() ? "" : insight::tell(picture.account, picture.ranks);
}

}  // namespace

std::optional<HostId> Surveyor::controller() const { return ties_.delegate.council().controller(); }

Picture Surveyor::picture_of(std::span<const HostSight> sights,
                             std::span<const HostId> asked) const {
  Picture picture = insight::compose(ledger(), controller(), sights, asked);
  picture.stragglers = stragglers_;
  return picture;
}

void Surveyor::send(HostId to, const insight::Note& note) {
  if (to == ties_.delegate.id()) {
    std::visit([&](const auto& each) { hear(to, each); }, note);
  } else if (ledger().placement().find(to) != nullptr) {
    ties_.send(to, wire::encode(note));
  }
}

void Surveyor::send_to_all(const insight::Note& note) {
  // An answer may lead to a decree, which may change the hosts.
  std::vector<HostId> hosts;
  for (const membership::Applicant& each : ledger().placement().hosts())
    hosts.push_back(each.host.id);
  for (const HostId host : hosts) send(host, note);
}

void Surveyor::receive(HostId from, std::span<const std::byte> bytes) {
  const Result<insight::Note> note = wire::decode<insight::Note>(bytes);
  if (note.ok()) std::visit([&](const auto& each) { hear(from, each); }, note.value());
}

void Surveyor::tick(Instant now) {
  now_ = now;
  if (controller() != ties_.delegate.id()) finder_ = {};
  if (controller() != ties_.delegate.id() || now - surveyed_ < kEvery) return;
  surveyed_ = now;
  survey(Detail::gauges, [this, now](const Picture& picture) {
    finder_.observe(now, picture.ranks);
    for (const Straggler& straggler : finder_.named()) migrate(straggler);
    review_stall(picture);
  });
}

/// Once for each rank, since a rank that is slow by its own work stays so in any process.
void Surveyor::migrate(const Straggler& straggler) {
  using recovery::entry::Asked;
  if (ledger().terms().migrate_stragglers && ledger().controller().protecting() &&
      migrated_.insert(straggler.rank).second)
    ties_.submit(Asked{Asked::kUnasked, Asked::Verb::migrate, {straggler.rank}});
}

void Surveyor::look(Detail detail, Done done) {
  const std::uint64_t id = ++last_id_;
  wants_.emplace(id, std::move(done));
  ties_.loop.after(kWantPatience, [this, id, detail] {
    if (!wants_.contains(id)) return;
    observe(detail, [this, id](const HostSight& own) {
      const std::array asked{own.host, controller().value_or(own.host)};
      hear(own.host, insight::Shown{id, picture_of({&own, 1}, asked)});
    });
  });
  if (const std::optional<HostId> chair = controller()) send(*chair, insight::Want{id, detail});
}

void Surveyor::hear(HostId from, const insight::Want& want) {
  if (controller() != ties_.delegate.id()) return;
  survey(want.detail, [this, from, id = want.id](Picture picture) {
    send(from, insight::Shown{id, std::move(picture)});
  });
}

void Surveyor::survey(Detail detail, Done done) {
  const std::uint64_t round = ++last_id_;
  open(round, std::move(done));
  send_to_all(insight::Poll{round, detail, finder_.named()});
}

void Surveyor::open(std::uint64_t round, Done done) {
  rounds_.emplace(round, Round{{}, std::move(done)});
  ties_.loop.after(kRoundPatience, [this, round] { close(round); });
}

void Surveyor::hear(HostId from, const insight::Poll& poll) {
  const auto& holders = ledger().controller().view().holders;
  const std::vector<Straggler> before = std::exchange(stragglers_, poll.stragglers);
  std::erase_if(stragglers_,
                [&](const auto& each) { return index_of(each.rank) >= holders.size(); });
  for (const Straggler& each : stragglers_) {
    if (std::ranges::count(before, each.rank, &Straggler::rank) == 0)
      ties_.journal.straggler(each, holders[index_of(each.rank)]);
  }
  observe(poll.detail, [this, from, round = poll.round](const HostSight& sight) {
    send(from, insight::Seen{round, sight});
  });
}

void Surveyor::observe(Detail detail, const Inspector::Done& done) {
  HostSight sight = ties_.inspector.glance(detail);
  detail == Detail::stacks ? ties_.inspector.add_stacks(std::move(sight), done) : done(sight);
}

void Surveyor::hear(HostId /*from*/, const insight::Seen& seen) {
  const auto round = rounds_.find(seen.round);
  if (round == rounds_.end()) return;
  round->second.sights.push_back(seen.sight);
  if (round->second.sights.size() >= ledger().placement().hosts().size()) close(seen.round);
}

void Surveyor::close(std::uint64_t round) {
  if (const auto node = rounds_.extract(round))
    node.mapped().done(picture_of(node.mapped().sights));
}

void Surveyor::hear(HostId /*from*/, const insight::Shown& shown) {
  if (const auto node = wants_.extract(shown.id)) node.mapped()(shown.picture);
}

void Surveyor::on_stall(const recovery::Stalled& stall) {
  const std::uint64_t round = round_of(stall);
  HostSight own = ties_.inspector.glance(Detail::operations, stall.fences);
  if (!concluded_) stall_ = {round, now_, account_of(picture_of({&own, 1}, {&own.host, 1}))};
  ties_.loop.after(kWantPatience, [this, round] {
    if (stall_ && stall_->round == round) stall_->settled = true;
  });
  const std::optional<HostId> chair = controller();
  if (!chair) return;
  if (chair == ties_.delegate.id()) {
    open(round, [this, round](const Picture& picture) {
      if (stall_ && stall_->round == round) {
        std::ranges::copy_if(
            picture.ranks, std::back_inserter(stall_->waiters),
            [](const auto& each) { return each.state == insight::State::waiting; });
      }
      send_to_all(insight::Told{round, account_of(picture)});
    });
  }
  ties_.inspector.add_stacks(std::move(own), [this, to = *chair, round](const HostSight& sight) {
    send(to, insight::Seen{round, sight});
  });
}

void Surveyor::hear(HostId /*from*/, const insight::Told& told) {
  if (!stall_ || stall_->round != told.round) return;
  stall_->account = told.account;
  stall_->settled = true;
}

void Surveyor::on_fence(const store::Decision& decision) {
  if (!stall_ || decision.failure) return;
  for (const store::Guest& guest : decision.guests) stall_->fenced.insert(guest.rank);
}

/// If a rank that waited is communicating again, its program has handled the deadline.
void Surveyor::review_stall(const Picture& picture) {
  constexpr std::uint64_t kCleaningUp = 4;  // Operations that it may try on its way out.
  const auto goes_on = [&](const insight::RankSight& was) {
    return stall_->fenced.contains(was.rank) ||
           picture.ranks[index_of(was.rank)].operations > was.operations + kCleaningUp;
  };
  if (stall_ && std::ranges::any_of(stall_->waiters, goes_on)) {
    stall_->waiters.clear();
    send_to_all(insight::Told{stall_->round, ""});
  }
}

void Surveyor::tell_of_stall() const {
  if (stall_ && !stall_->account.empty())
    ties_.journal.stalled(stall_->account, now_ - stall_->when);
}

}  // namespace standfast::agent
