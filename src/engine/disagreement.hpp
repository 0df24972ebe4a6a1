#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/machine.hpp"
#include "transport/board.hpp"

namespace standfast::engine {

/// All that one rank passed to a collective.
struct Arguments {
  wire::Signature signature;
  std::size_t element_bytes = 0;
  std::string label{};
  std::string refusal{};
  std::vector<transport::Flow> flows{};  ///< By peer, if the kind has count tables.
};

/// The one error for a collective that some rank refused, or on which ranks differ. The culprits
/// are those who refused; or else those outside the largest party, and all if there is a tie;
/// or else those whose count tables contradict the most others.
Error explain_disagreement(const Scope& scope, Sequence sequence,
                           std::span<const Arguments> by_rank);

}  // namespace standfast::engine
