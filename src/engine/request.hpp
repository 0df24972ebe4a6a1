#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/message.hpp"
#include "standfast/window.hpp"

namespace standfast::engine {

/// What all members know of a window.
struct Shape {
  std::uint64_t key = 0;
  DataType type = DataType::byte;
  std::size_t element_bytes = 1;
  std::vector<std::uint64_t> counts;  ///< By world rank, since a repair may renumber the group.
};

/// "float32", or "byte in elements of 12 bytes".
std::string name_elements(DataType type, std::size_t element_bytes);

/// An operation on a window, at its origin.
struct Request final : Message {
  /// Checks the arguments, and leaves an error in `refusal`. `of_window` must last until the
  /// request has been submitted.
  Request(const Access& access, const Shape& of_window, Place place);

  /// The last check, for which the target's world rank must be known.
  void check_bounds(Rank target);

  [[nodiscard]] std::size_t bytes() const {
    return wire::is_write(kind) ? input.size() : output.size();
  }

  const Shape* shape;
  std::uint64_t window;
  std::uint64_t start = 0;  ///< In bytes. The offset in elements is the message's tag.
  Op op;
  std::optional<std::uint64_t> immediate;

 private:
  void set_up(const Access& access, Place place);
};

}  // namespace standfast::engine
