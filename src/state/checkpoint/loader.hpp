#pragma once

#include <optional>
#include <set>

#include "state/checkpoint/council.hpp"
#include "state/checkpoint/shelf.hpp"
#include "state/checkpoints.hpp"

namespace standfast::state::checkpoint {

/// One `Checkpoints::load`, once nobody writes any more.
struct Loader {
  Result<std::optional<Checkpoints::Loaded>> run();

  Context& context;
  const Team& team;
  Shelf shelf;
  State& state;
  std::optional<Step> latest;
  bool verified = false;
  std::set<wire::Stamp>& named;  ///< Those whose damage the user has been told of.

 private:
  [[nodiscard]] Council council() const { return {context, team}; }
  [[nodiscard]] Result<std::optional<wire::Stamp>> next_before(
      std::optional<wire::Stamp> later) const;
  Result<Finding> try_to_load(wire::Stamp stamp, Checkpoints::Loaded& loaded);
  Status adopt();
  void set_aside(wire::Stamp loaded, const std::set<wire::Stamp>& damaged) const;
};

}  // namespace standfast::state::checkpoint
