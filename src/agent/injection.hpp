// Faults on request: `--inject kill:rank=2,step=40`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/messages.hpp"

namespace standfast::agent {

struct Injection {
  enum class Kind : std::uint8_t { kill, freeze, slow, reset_link, flip, corrupt };

  std::string text;  ///< As it was typed.
  Kind kind = Kind::kill;
  Rank rank{};
  wire::Point point = wire::Point::idle;
  std::optional<Step> step;  ///< Without one, the first time that the point is reached.
  Duration delay = std::chrono::seconds(1);  ///< Of `slow`.
};

Result<Injection> parse_injection(std::string_view text, std::size_t ranks);

}  // namespace standfast::agent
