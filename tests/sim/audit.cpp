#include "sim/audit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/exchange.hpp"
#include "kernels/checksum.hpp"
#include "transport/board.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

/// True if the key is new.
template <typename Key, typename Value>
bool Audit::agree(std::map<Key, Value>& known, Key key, const Value& value,
                  const std::string& what) {
  const auto [entry, first] = known.try_emplace(key, value);
  if (entry->second != value) findings.push_back(fmt::format("two {} {}", what, number(key)));
  return first;
}

void Audit::mix(std::uint64_t value) { digest = (digest ^ value) * 1099511628211U; }

void Audit::see(const recovery::Order& order) {
  const auto* effect = std::get_if<recovery::Effect>(&order);
  if (const auto* install = std::get_if<recovery::Install>(effect)) {
    const Bytes view = wire::encode(wire::ToRank(install->repair));
    if (agree(views_, install->repair.view, view, "views with number")) phase_ = Phase::resuming;
  } else if (const auto* decided = std::get_if<recovery::Decided>(effect)) {
    const Bytes verdict = wire::encode(wire::ToRank(decided->verdict));
    if (agree(verdicts_, decided->verdict.group, verdict, "verdicts on group"))
      phase_ = Phase::gathering;
  }
  pending_.push_back(order);
}

void Audit::see(const membership::Decree& decree, const recovery::Ledger& ledger) {
  const Bytes bytes = wire::encode(ledger);
  mix(kernels::checksum(bytes));
  agree(decrees_, decree.slot, decree, "decrees in slot");
  if (agree(ledgers_, decree.slot, bytes, "ledgers after slot")) {
    ledger_ = &ledger;
    for (recovery::Order& order : pending_) {
      const auto* effect = std::get_if<recovery::Effect>(&order);
      if (std::get_if<recovery::Recovered>(effect) != nullptr) phase_ = Phase::running;
      orders_.push_back(std::move(order));
    }
  }
  pending_.clear();
}

Audit::Phase Audit::phase() const {
  const bool stopped = ledger_ != nullptr && !ledger_->controller().running();
  return stopped && phase_ != Phase::gathering ? Phase::deciding : phase_;
}

void Audit::see(GroupId group, Rank rank, const engine::Operation& operation, bool linked) {
  const Status& status = operation.status;
  mix((number(operation.sequence) << 16U) + (index_of(rank) << 1U) + (status.ok() ? 1U : 0U));
  Fate& fate = fates_[{group, operation.sequence}];
  bool uniform = true;
  if (status.ok()) {
    const bool vote = operation.kind >= wire::Kind::open && operation.kind <= wire::Kind::resume;
    const std::size_t small = linked && operation.kind == wire::Kind::allreduce
                                  ? engine::kReportedBytes / operation.checked_for.size
                                  : transport::Notice::kDataBytes;
    fate.succeeded[rank] = vote || operation.input.size() > small;
  } else {
    fate.failure = fate.failure.value_or(status.error());
    uniform = fate.failure->message() == status.error().message();
  }
  if (!fate.failure) return;
  // Only a rank that is lost may have had a small result that no survivor gets.
  for (const auto& [other, confirmed] : fate.succeeded)
    uniform = uniform && !confirmed && std::ranges::count(fate.failure->ranks(), number(other)) > 0;
  if (!uniform) {
    findings.push_back(fmt::format("two outcomes of operation {} in group {}, one of them: {}",
                                   number(operation.sequence), number(group),
                                   fate.failure->message()));
  }
}

}  // namespace standfast::sim
