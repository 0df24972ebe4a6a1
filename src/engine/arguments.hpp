// Checks that a rank makes of its own arguments. Each throws Objection.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "schedule/schedule.hpp"
#include "standfast/call.hpp"

namespace standfast::engine {

/// Why a rank cannot set an operation up. It never leaves the engine.
class Objection : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// "float32", or "elements of 12 bytes".
std::string name_elements(const Input& buffer);

std::optional<Duration> checked_timeout(std::optional<Seconds> timeout);
void check_rank(const char* role, int rank, std::size_t size);
void check_buffer(const char* role, const Input& buffer);
void check_same_elements(const Input& input, const Input& output);
void check_operator(const Call& call, const Input& elements);

/// The buffer holds `parts` times `each` elements.
void check_count(const char* role, const Input& buffer, std::size_t parts, std::size_t each);

/// The parts in bytes. Those of a buffer that is `written` must not overlap.
std::vector<schedule::Stretch> checked_parts(const char* role, const Input& buffer,
                                             const Parts& parts, std::size_t ranks, bool written);

bool overlap(std::span<const std::byte> input, std::span<const std::byte> output);

}  // namespace standfast::engine
