#include "engine/disagreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "base/text.hpp"
#include "engine/operation.hpp"

namespace standfast::engine {
namespace {

struct Party {
  std::string value;
  std::vector<Rank> ranks;
};

struct Field {
  const char* name;
  const char* verb;
  std::string (*value)(const Arguments&);
};

constexpr Field kOperation{"the operation", "reached", [](const Arguments& a) {
                             return std::string(wire::name_of(a.signature.kind));
                           }};

constexpr std::array<Field, 5> kArguments{{
    {"count", "passed", [](const Arguments& a) { return std::to_string(a.signature.count); }},
    {"type", "passed", [](const Arguments& a) { return std::string(name_of(a.signature.type)); }},
    {"operator", "passed", [](const Arguments& a) { return std::string(name_of(a.signature.op)); }},
    {"root", "passed", [](const Arguments& a) { return std::to_string(a.signature.root); }},
    {"label", "passed",
     [](const Arguments& a) { return a.label.empty() ? "none" : '"' + a.label + '"'; }},
}};

/// The ranks, grouped by a value, the smallest party first.
std::vector<Party> parties(std::span<const Arguments> by_rank,
                           std::string (*value_of)(const Arguments&)) {
  std::vector<Party> found;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    const std::string value = value_of(by_rank[rank]);
    auto party = std::ranges::find(found, value, &Party::value);
    if (party == found.end()) party = found.insert(party, {value, {}});
    party->ranks.push_back(rank_at(rank));
  }
  std::ranges::stable_sort(found, {}, [](const Party& party) { return party.ranks.size(); });
  return found;
}

struct Account {
  void add(const Field& field, const std::vector<Party>& sides) {
    if (sides.size() < 2) return;
    text += fmt::format("{} on {}: ", text.empty() ? "ranks disagree" : "; and", field.name);
    const bool tie = sides.back().ranks.size() == sides[sides.size() - 2].ranks.size();
    for (const Party& side : sides) {
      const bool last = &side == &sides.back();
      text += fmt::format("{} {} {}{}", name_ranks(side.ranks), field.verb, side.value,
                          last ? "" : ", ");
      if (tie || !last) culprits.insert(side.ranks.begin(), side.ranks.end());
    }
  }

  void add_refusal(const Party& party) {
    text += fmt::format("{}{} could not set it up: {}", text.empty() ? "" : "; ",
                        name_ranks(party.ranks), party.value);
    culprits.insert(party.ranks.begin(), party.ranks.end());
  }

  std::string text;
  std::set<Rank> culprits;
};

}  // namespace

Error explain_disagreement(Sequence sequence, std::span<const Arguments> by_rank) {
  const std::vector<Party> kinds = parties(by_rank, kOperation.value);
  Account account;
  for (const Party& party : parties(by_rank, [](const Arguments& a) { return a.refusal; })) {
    if (!party.value.empty()) account.add_refusal(party);
  }
  const bool refused = !account.text.empty();
  if (!refused) account.add(kOperation, kinds);
  if (account.text.empty()) {
    for (const Field& field : kArguments) account.add(field, parties(by_rank, field.value));
  }
  const std::string name =
      name_operation(kinds.size() == 1 ? kinds[0].value : "collective", sequence);
  return blame(refused ? ErrorKind::invalid_argument : ErrorKind::mismatch,
               name + ": " + account.text,
               std::vector(account.culprits.begin(), account.culprits.end()));
}

}  // namespace standfast::engine
