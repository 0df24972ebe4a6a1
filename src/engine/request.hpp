#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/message.hpp"
#include "standfast/window.hpp"

namespace standfast::engine {

/// What all members know of a window.
struct Shape {
  [[nodiscard]] Input elements() const { return {nullptr, 0, type, element_bytes}; }
  /// Whether a put or a get can have such data.
  [[nodiscard]] bool copies(const Input& data) const {
    return (data.type == type && data.element_bytes() == element_bytes) ||
           (type == DataType::byte && element_bytes == 1);
  }
  /// Whether so many bytes from an offset in elements are in the part of that world rank.
  [[nodiscard]] bool holds(Rank owner, std::uint64_t offset, std::size_t bytes) const {
    const std::uint64_t room = counts[index_of(owner)];
    return offset <= room && bytes <= (room - offset) * element_bytes;
  }

  std::uint64_t key = 0;  ///< 0 for the library's own flushes, which are for no one window.
  DataType type = DataType::byte;
  std::size_t element_bytes = 1;
  std::vector<std::uint64_t> counts;  ///< By world rank, since a repair may renumber the group.
};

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
