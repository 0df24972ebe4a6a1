// From the flags as they were typed to what is to be measured.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/measure.hpp"
#include "cli/bench/shape.hpp"
#include "standfast/error.hpp"

namespace standfast::cli::bench {

struct Flags {
  std::optional<std::string> ranks;
  std::optional<std::string> transport;
  std::optional<std::string> min_bytes;
  std::optional<std::string> max_bytes;
  std::optional<std::string> step_factor;
  std::optional<std::string> step_bytes;
  std::optional<std::string> sizes;
  std::optional<std::string> iterations;
  std::optional<std::string> warm_up;
  std::optional<std::string> type;
  std::optional<std::string> op;
  std::optional<std::string> root;
  std::optional<std::string> peer;
  bool huge_pages = false;
  bool json = false;
};

struct Trial {
  Case what;
  Repeats repeats;
};

struct Plan {
  std::optional<std::size_t> ranks;
  std::vector<Trial> trials;  ///< At least one.
  std::size_t room = 0;       ///< Bytes for the inputs of any trial, and as many for its outputs.
};

Result<Plan> make_plan(const Shape& shape, const Flags& flags);

/// As nccl-tests spells them.
std::string_view nccl_name(DataType type);
std::string_view nccl_name(Op op);

}  // namespace standfast::cli::bench
