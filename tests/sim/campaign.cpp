#include "sim/campaign.hpp"

#include <algorithm>

namespace standfast::sim {

void Campaign::open(std::size_t standbys) {
  for (std::uint32_t node = 0; node < cluster.plan.hosts; ++node) cluster.start(node);
  for (std::size_t count = 0; count < standbys; ++count) cluster.start({});
  cluster.run_until([this] {
    return cluster.protecting() &&
           std::ranges::all_of(cluster.hosts, [](const Host& h) { return h.delegate.admitted(); });
  });
}

void Campaign::keep_hosts_coming() {
  const auto is_coming = [](const Host& host) { return host.alive() && !host.delegate.admitted(); };
  if (cluster.protecting()) {
    if (!cluster.door()->alive()) {
      cluster.start(0);
    } else if (!cluster.audit.ledger()->placement().vacancies().empty() &&
               std::ranges::none_of(cluster.hosts, is_coming)) {
      cluster.start({});
    }
  }
  cluster.after(static_cast<int>(1 + (cluster.random()() % 8)) * kBeat,
                [this] { keep_hosts_coming(); });
}

const std::map<int, Model>& Campaign::expected() const {
  static std::map<std::size_t, std::map<int, Model>> by_size;
  const std::size_t ranks = std::size_t{cluster.plan.hosts} * cluster.plan.berths;
  if (!by_size.contains(ranks)) by_size[ranks] = fault_free(ranks, kSteps);
  return by_size[ranks];
}

bool Campaign::has_right_bits() const { return results == expected(); }

bool Campaign::has_no_wrong_bits() const {
  return std::ranges::all_of(
      results, [this](const auto& entry) { return entry.second == expected().at(entry.first); });
}

}  // namespace standfast::sim
