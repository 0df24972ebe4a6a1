// Variables that look like Standfast's, and that nothing reads.
#pragma once

#include <string>
#include <vector>

#include "os/process.hpp"

namespace standfast::launch {

struct Misspelt {
  std::string name;
  std::string meant;  ///< Empty if no variable is near.

  /// "STANDFAST_SPARE is no setting, and is ignored; did you mean STANDFAST_SPARES?"
  [[nodiscard]] std::string text() const;
};

std::vector<Misspelt> find_misspelt(const os::Environment& environment);

/// Writes a line to standard error for each that this process has.
void warn_of_misspelt();

}  // namespace standfast::launch
