#include "membership/lobby.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/try.hpp"
#include "membership/council.hpp"

namespace standfast::membership {
namespace {

Error refuse(std::string reason) { return {ErrorKind::invalid_argument, std::move(reason)}; }

/// Namespace by namespace, and host by host within each.
void number_in_order(std::vector<Applicant>& hosts) {
  std::multimap<std::uint32_t, Rank*> by_space;
  for (Applicant& host : hosts) {
    host.ranks.resize(host.berths.size());
    for (std::size_t berth = 0; berth < host.berths.size(); ++berth)
      by_space.emplace(host.berths[berth].space, &host.ranks[berth]);
  }
  std::size_t next = 0;
  for (const auto& [space, rank] : by_space) *rank = rank_at(next++);
}

Status check_named_ranks(const std::vector<Applicant>& hosts, std::size_t size) {
  std::map<Rank, const Applicant*> holders;
  for (const Applicant& host : hosts) {
    if (host.ranks.size() != host.berths.size())
      return refuse(host.name() + " has no --ranks, and other hosts have");
    for (const Rank rank : host.ranks) {
      if (index_of(rank) >= size) {
        return refuse(
            fmt::format("{} names rank {}, and the job has {}", host.name(), number(rank), size));
      }
      if (const auto [held, first] = holders.emplace(rank, &host); !first) {
        return refuse(fmt::format("{} and {} both name rank {}", held->second->name(), host.name(),
                                  number(rank)));
      }
    }
  }
  return {};
}

}  // namespace

Doorman::Answer Doorman::ask(Instant now, const Applicant& applicant, const Terms& terms,
                             const std::vector<Applicant>& present) {
  if (!applicant.standby && applicant.terms.hosts != terms.hosts) {
    return {false, fmt::format("its --nnodes is {}, and the job's is {}", applicant.terms.hosts,
                               terms.hosts)};
  }
  if (applicant.terms.fabric != terms.fabric) {
    return {false, terms.fabric ? "the job runs with --transport fabric, and it does not"
                                : "it asks for --transport fabric, and the job runs without"};
  }
  // With nothing else to tell two jobs apart, this host's own would never run.
  const auto worker = std::ranges::find(present, false, &Applicant::standby);
  if (!applicant.standby && !applicant.node_rank && worker != present.end() &&
      applicant.command != worker->command) {
    return {false, fmt::format("it runs `{}`, and the job runs `{}`; if they belong together, give "
                               "all hosts one --rdzv-id",
                               applicant.command, worker->command)};
  }
  if (present.size() >= capacity_.hosts)
    return {false, fmt::format("a job has at most {} hosts", capacity_.hosts)};
  const auto rival =
      std::ranges::find_if(present, [&](const Applicant& each) { return each.rivals(applicant); });
  if (rival == present.end()) return {true};

  // It may be the successor of a host whose loss has not been found yet.
  const Instant since = kept_since_.try_emplace(applicant.host.id, now).first->second;
  if (now - since < Council::patience(terms.heartbeat_timeout)) return {};
  return {false, fmt::format("node rank {} is held by {}", *rival->node_rank, rival->name())};
}

Lobby::Lobby(Applicant founder, Capacity capacity)
    : terms_(founder.terms), doorman_(capacity), present_{std::move(founder)} {
  note_change();
}

std::optional<std::string> Lobby::hear(Instant now, const Knock& knock) {
  const HostId id = knock.applicant.host.id;
  if (!guests_.contains(id)) {
    if (workers_ == 0 && !knock.applicant.standby) terms_ = knock.applicant.terms;
    const Doorman::Answer answer = doorman_.ask(now, knock.applicant, terms_, present_);
    if (!answer.admitted) return answer.refusal;
    present_.push_back(knock.applicant);
    note_change();
  }
  guests_[id] = {now, knock.roll_call};
  if (knock.roll_call == roll_call_) {
    unanswered_.erase(id);
  } else {
    unanswered_.insert(id);
  }
  return std::nullopt;
}

void Lobby::tick(Instant now) {
  std::erase_if(guests_, [&](const auto& entry) {
    if (now - entry.second.heard < terms_.heartbeat_timeout) return false;
    std::erase_if(present_, [&](const Applicant& each) { return each.host.id == entry.first; });
    note_change();
    return true;
  });
}

void Lobby::note_change() {
  workers_ = std::ranges::count(present_, false, &Applicant::standby);
  called_ = false;
}

std::optional<std::uint64_t> Lobby::call_roll(Instant now) {
  if (workers_ < terms_.hosts) enough_since_.reset();
  if (workers_ < terms_.hosts || called_) return std::nullopt;
  enough_since_ = enough_since_.value_or(now);
  if (present_.size() < terms_.expected && now - *enough_since_ < terms_.heartbeat_timeout)
    return std::nullopt;
  called_ = true;
  ++roll_call_;
  unanswered_.clear();
  for (const auto& [id, guest] : guests_) {
    if (guest.roll_call != roll_call_) unanswered_.insert(id);
  }
  return roll_call_;
}

std::string Lobby::describe() const {
  constexpr std::size_t kShown = 16;
  std::string text = fmt::format("{} of {} hosts came", workers_, terms_.hosts);
  std::size_t shown = 0;
  for (const Applicant& host : present_) {
    if (host.standby || ++shown > kShown) continue;
    text += (shown == 1 ? ": " : ", ") + host.host.name;
    if (host.node_rank) text += fmt::format(" (node rank {})", *host.node_rank);
  }
  return text;
}

Result<std::vector<Applicant>> number_ranks(std::vector<Applicant> applicants, std::size_t hosts,
                                            Capacity capacity) {
  // Those with a node rank take their places, and the others fill the gaps in the order of names.
  std::ranges::sort(applicants, {}, [](const Applicant& each) {
    return std::tuple(each.standby, !each.node_rank, each.host.name, each.pid);
  });
  std::vector<Applicant> first(hosts);
  std::vector<Applicant> rest;
  auto gap = first.begin();
  for (Applicant& applicant : applicants) {
    gap =
        std::ranges::find(gap, first.end(), HostId{}, [](const Applicant& a) { return a.host.id; });
    auto place = gap;
    if (applicant.node_rank && *applicant.node_rank < hosts)
      place = first.begin() + *applicant.node_rank;
    if (applicant.standby || place == first.end()) {
      rest.emplace_back(std::move(applicant)).ranks.clear();
    } else {
      *place = std::move(applicant);
    }
  }

  std::size_t size = 0;
  for (const Applicant& host : first) size += host.berths.size();
  if (size > capacity.ranks)
    return refuse(fmt::format("a job has at most {} ranks, not {}", capacity.ranks, size));
  if (std::ranges::all_of(first, [](const Applicant& host) { return host.ranks.empty(); }))
    number_in_order(first);
  SF_TRY(check_named_ranks(first, size));
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace standfast::membership
