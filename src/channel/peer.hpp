#pragma once

#include <cstdint>

namespace standfast::channel {

/// One incarnation of an agent or a rank. Never 0.
enum class PeerId : std::uint64_t {};

}  // namespace standfast::channel
