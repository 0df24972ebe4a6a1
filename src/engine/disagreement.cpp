#include "engine/disagreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "engine/operation.hpp"

namespace standfast::engine {
namespace {

constexpr std::size_t kFlowsShown = 4;

struct Party {
  std::string value;
  std::vector<Rank> ranks;  ///< World ranks.
};

struct Field {
  const char* name;
  const char* verb;
  std::string (*value)(const Arguments&);
};

std::string name_type(const Arguments& arguments) {
  const DataType type = arguments.signature.type;
  if (arguments.element_bytes == size_of(type)) return std::string(name_of(type));
  return fmt::format("{} in elements of {} bytes", name_of(type), arguments.element_bytes);
}

constexpr Field kOperation{"the operation", "reached", [](const Arguments& a) {
                             return std::string(wire::name_of(a.signature.kind));
                           }};

constexpr std::array<Field, 5> kArguments{{
    {"count", "passed", [](const Arguments& a) { return std::to_string(a.signature.count); }},
    {"type", "passed", name_type},
    {"operator", "passed", [](const Arguments& a) { return std::string(name_of(a.signature.op)); }},
    {"root", "passed", [](const Arguments& a) { return std::to_string(a.signature.root); }},
    {"label", "passed",
     [](const Arguments& a) { return a.label.empty() ? "none" : '"' + a.label + '"'; }},
}};

class Account {
 public:
  Account(const Scope& scope, std::span<const Arguments> by_rank)
      : scope_(scope), by_rank_(by_rank) {}

  /// The ranks, grouped by a value, the smallest party first.
  [[nodiscard]] std::vector<Party> parties(std::string (*value_of)(const Arguments&)) const {
    std::vector<Party> found;
    for (std::size_t rank = 0; rank < by_rank_.size(); ++rank) {
      const std::string value = value_of(by_rank_[rank]);
      auto party = std::ranges::find(found, value, &Party::value);
      if (party == found.end()) party = found.insert(party, {value, {}});
      party->ranks.insert(std::ranges::upper_bound(party->ranks, scope_.members[rank]),
                          scope_.members[rank]);
    }
    std::ranges::stable_sort(found, {}, [](const Party& party) { return party.ranks.size(); });
    return found;
  }

  void add_refusals() {
    for (const Party& party : parties([](const Arguments& a) { return a.refusal; })) {
      if (party.value.empty()) continue;
      text += fmt::format("{}{} could not set it up: {}", text.empty() ? "" : "; ",
                          name_ranks(party.ranks), party.value);
      culprits.insert(party.ranks.begin(), party.ranks.end());
    }
  }

  void add(const Field& field) {
    const std::vector<Party> sides = parties(field.value);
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

  void add_flows() {
    std::vector<std::size_t> quarrels(by_rank_.size());
    std::size_t found = 0;
    text += "ranks disagree on counts";
    for (std::size_t from = 0; from < by_rank_.size(); ++from) {
      for (std::size_t to = 0; to < by_rank_[from].flows.size(); ++to) {
        const std::uint64_t sent = by_rank_[from].flows[to].sent;
        const std::uint64_t expected = by_rank_[to].flows[from].expected;
        if (sent == expected) continue;
        ++quarrels[from];
        ++quarrels[to];
        if (++found > kFlowsShown) continue;
        text +=
            fmt::format("{} rank {} sends {} to rank {}, which expects {}", found == 1 ? ":" : ";",
                        number(scope_.members[from]), sent, number(scope_.members[to]), expected);
      }
    }
    if (found > kFlowsShown) text += fmt::format("; and {} more", found - kFlowsShown);
    const std::size_t most = std::ranges::max(quarrels);
    for (std::size_t rank = 0; rank < quarrels.size(); ++rank) {
      if (quarrels[rank] == most) culprits.insert(scope_.members[rank]);
    }
  }

  std::string text;
  std::set<Rank> culprits;

 private:
  const Scope& scope_;
  std::span<const Arguments> by_rank_;
};

}  // namespace

Error explain_disagreement(const Scope& scope, Sequence sequence,
                           std::span<const Arguments> by_rank) {
  Account account(scope, by_rank);
  account.add_refusals();
  const bool refused = !account.text.empty();
  if (!refused) account.add(kOperation);
  if (account.text.empty()) {
    for (const Field& field : kArguments) account.add(field);
  }
  if (account.text.empty()) account.add_flows();

  const std::vector<Party> kinds = account.parties(kOperation.value);
  const std::string name =
      name_operation(kinds.size() == 1 ? kinds[0].value : "collective", sequence, scope.name);
  return blame(refused ? ErrorKind::invalid_argument : ErrorKind::mismatch,
               name + ": " + account.text,
               std::vector(account.culprits.begin(), account.culprits.end()));
}

}  // namespace standfast::engine
