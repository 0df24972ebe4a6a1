#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "wire/fields.hpp"

namespace standfast::recovery {

/// What has gone wrong in a job, for those who ask. Nothing is decided by it.
struct Chronicle {
  static constexpr std::size_t kKept = 8;

  void note(std::string fault) {
    ++faults;
    if (latest.size() == kKept) latest.erase(latest.begin());
    latest.push_back(std::move(fault));
  }

  std::uint64_t faults = 0;         ///< Ranks that were lost, and faults that were reported.
  std::uint64_t repairs = 0;        ///< After faults, up to the next commit.
  std::vector<std::string> latest;  ///< Of the faults, the oldest first.
  SF_FIELDS(faults, repairs, latest)
};

}  // namespace standfast::recovery
