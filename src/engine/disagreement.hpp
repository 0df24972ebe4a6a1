#pragma once

#include <span>
#include <string>

#include "base/ids.hpp"
#include "standfast/error.hpp"
#include "wire/signature.hpp"

namespace standfast::engine {

/// All that one rank passed to a collective.
struct Arguments {
  wire::Signature signature;
  std::string label;
  std::string refusal;
};

/// The one error for a collective that some rank refused, or on which ranks differ. The culprits
/// are those who refused; or else those outside the largest party, and all if there is a tie.
Error explain_disagreement(Sequence sequence, std::span<const Arguments> by_rank);

}  // namespace standfast::engine
