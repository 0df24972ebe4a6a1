#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/operation.hpp"
#include "recovery/ledger.hpp"

namespace standfast::sim {

/// Sees what every host and every rank does, those that are cut off too, and compares it.
class Audit {
 public:
  /// How far a repair has got, on the host that is furthest ahead.
  enum class Phase : std::uint8_t { running, deciding, gathering, resuming };

  void see(const recovery::Order& order);
  /// After the decree's orders.
  void see(const membership::Decree& decree, const recovery::Ledger& ledger);
  void see(GroupId group, Rank rank, const engine::Operation& operation, bool linked);

  /// Of the host that is furthest ahead. Null before the first decree.
  [[nodiscard]] const recovery::Ledger* ledger() const { return ledger_; }
  [[nodiscard]] Phase phase() const;
  /// Every order that any host was given, of one kind, once.
  template <typename Kind>
  [[nodiscard]] std::vector<Kind> orders() const {
    std::vector<Kind> found;
    for (const recovery::Order& order : orders_) {
      const Kind* match = nullptr;
      if constexpr (std::is_constructible_v<recovery::Effect, Kind>) {
        match = std::get_if<Kind>(std::get_if<recovery::Effect>(&order));
      } else {
        match = std::get_if<Kind>(&order);
      }
      if (match != nullptr) found.push_back(*match);
    }
    return found;
  }

  std::vector<std::string> findings;  ///< The promises that were broken.
  std::uint64_t digest = 0;           ///< Of all that it saw, in order.

 private:
  struct Fate {
    std::map<Rank, bool> succeeded;  ///< With whether it was confirmed.
    std::optional<Error> failure;
  };

  template <typename Key, typename Value>
  bool agree(std::map<Key, Value>& known, Key key, const Value& value, const std::string& what);
  void mix(std::uint64_t value);

  std::map<membership::Slot, membership::Decree> decrees_;
  std::map<membership::Slot, Bytes> ledgers_;
  std::map<ViewId, Bytes> views_;
  std::map<GroupId, Bytes> verdicts_;
  std::map<std::pair<GroupId, Sequence>, Fate> fates_;
  const recovery::Ledger* ledger_ = nullptr;
  recovery::Orders orders_;
  recovery::Orders pending_;  ///< Since the last decree.
  Phase phase_ = Phase::running;
};

}  // namespace standfast::sim
