#include "recovery/petitions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "recovery/vacancies.hpp"

namespace standfast::recovery {
namespace {

using Verb = entry::Asked::Verb;
using Text = std::optional<std::string>;

Error refuse(std::string reason) { return {ErrorKind::invalid_argument, std::move(reason)}; }

/// Those that are named, or else all of the host.
Result<std::vector<Rank>> leavers_of(HostId from, const entry::Asked& asked,
                                     const Placement& placement) {
  for (const Rank rank : asked.ranks) {
    if (placement.seat(rank).absent)
      return refuse(fmt::format("the job has shrunk without rank {}", number(rank)));
  }
  if (!asked.ranks.empty()) return asked.ranks;
  const Result<HostId> host = host_of(from, asked, placement);
  SF_TRY(host);
  std::vector<Rank> ranks = placement.ranks_on(host.value());
  if (ranks.empty()) return refuse(placement.find(host.value())->name() + " holds no rank");
  return ranks;
}

Result<Wished> wish_to_leave(HostId from, const entry::Asked& asked, const Controller& controller,
                             const Placement& placement) {
  Result<std::vector<Rank>> found = leavers_of(from, asked, placement);
  SF_TRY(found);
  std::vector<Rank> ranks = std::move(found).value();
  std::ranges::sort(ranks);
  if (asked.verb == Verb::shrink) {
    if (const Text objection = controller.against_shrinking(ranks)) return refuse(*objection);
    return Wished{Wish::shrink, ranks};
  }
  // A rank that is named may go to a spare on its own host.
  if (asked.ranks.empty() && !placement.has_room(ranks))
    return refuse("no other host has room for " + name_ranks(ranks));
  return Wished{Wish::migrate, ranks};
}

Result<Wished> wish_to_grow(const entry::Asked& asked, const Controller& controller,
                            const Placement& placement) {
  std::vector<Rank> absent = placement.where([](const Berthing& seat) { return seat.absent; });
  if (absent.empty()) return refuse("the job has all its ranks");
  for (const Rank rank : asked.ranks) {
    if (!placement.seat(rank).absent)
      return refuse(fmt::format("rank {} is in the job", number(rank)));
  }
  if (!asked.ranks.empty()) absent = asked.ranks;
  std::vector<Rank> ranks = returning(absent, controller, placement);
  if (!ranks.empty()) return Wished{Wish::grow, std::move(ranks)};
  std::ranges::sort(absent);
  const bool orphaned = std::ranges::any_of(absent, [&](Rank r) { return placement.orphaned(r); });
  return refuse(
      (orphaned ? "no host has a copy of the per-rank state of " : "no host has room for ") +
      name_ranks(absent));
}

std::string account_of(const Granted& granted, const std::string& subject,
                       const std::string& folder) {
  const std::string when = fmt::format("before step {}", number(granted.step));
  switch (granted.wish) {
    case Wish::pause:
      return "paused " + when;
    case Wish::proceed:
      return "the job goes on";
    case Wish::migrate:
      return fmt::format("moved {} {}", subject, when);
    case Wish::shrink:
      return fmt::format("dropped {} {}", subject, when);
    case Wish::grow:
      return fmt::format("took {} back {}", subject, when);
    case Wish::dump:
      return fmt::format("saved the job {} in {}", when, folder);
    case Wish::exit:
      break;
  }
  return "the job is ending";
}

}  // namespace

Result<HostId> host_of(HostId from, const entry::Asked& asked, const Placement& placement) {
  if (asked.host.empty()) return from;
  std::vector<HostId> matches;
  std::string names;
  for (const membership::Applicant& host : placement.hosts()) {
    if (host.host.name != asked.host && std::to_string(host.pid) != asked.host) continue;
    matches.push_back(host.host.id);
    names += (names.empty() ? "" : ", ") + host.name();
  }
  if (matches.size() == 1) return matches.front();
  if (matches.empty()) return refuse(fmt::format("the job has no host '{}'", asked.host));
  return refuse(fmt::format("'{}' could be any of {}; a host goes by its name or its agent's pid",
                            asked.host, names));
}

Result<Wished> wish_of(HostId from, const entry::Asked& asked, const Controller& controller,
                       const Placement& placement) {
  if (asked.verb == Verb::exit)
    return Wished{Wish::exit, {}, "it was ended by `standfast ctl exit`"};
  if (!controller.protecting()) return refuse("the job is not in a protected loop");
  for (const Rank rank : asked.ranks) {
    if (index_of(rank) >= placement.seats().size()) {
      return refuse(fmt::format("the job has no rank {}; the last is {}", number(rank),
                                placement.seats().size() - 1));
    }
  }
  if (asked.verb == Verb::pause) return Wished{Wish::pause};
  if (asked.verb == Verb::proceed) return Wished{Wish::proceed};
  if (asked.verb == Verb::dump)
    return Wished{Wish::dump, {}, "it was ended by `standfast ctl dump`"};
  if (asked.verb != Verb::shrink && !placement.hosts().front().terms.replaces)
    return refuse("only `standfast run` can start a replacement");
  if (asked.verb == Verb::grow) return wish_to_grow(asked, controller, placement);
  if (asked.verb != Verb::migrate && asked.verb != Verb::shrink) return refuse("it is no request");
  return wish_to_leave(from, asked, controller, placement);
}

void Petitions::hear(const Granted& granted, const std::string& folder, Orders& out) {
  const auto words = [&](const Petition& petition) -> Text {
    // A dump is the end of any drain.
    if (petition.wish.value_or(Wish::dump) != granted.wish) return std::nullopt;
    return account_of(granted, petition.subject, folder);
  };
  answer(true, words, out);
}

void Petitions::hear(const Denied& denied, Orders& out) {
  const auto words = [&](const Petition& petition) {
    return petition.wish == denied.wish ? Text(denied.reason) : std::nullopt;
  };
  answer(false, words, out);
}

void Petitions::end_drain(std::optional<HostId> host, const std::string& failure, Orders& out) {
  const auto words = [&](const Petition& petition) -> Text {
    if (petition.wish || petition.drained != host.value_or(petition.drained)) return std::nullopt;
    return petition.subject + (failure.empty() ? " is drained" : " was not drained: " + failure);
  };
  answer(failure.empty(), words, out);
}

void Petitions::answer(bool ok, const Words& words, Orders& out) {
  std::erase_if(open_, [&](const Petition& petition) {
    const Text text = words(petition);
    if (text) out.emplace_back(Answered{petition.from, petition.id, ok, *text});
    return text.has_value();
  });
}

}  // namespace standfast::recovery
