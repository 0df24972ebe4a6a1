// A Python array's memory, and the packed buffer that the library takes for it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "element.hpp"
#include "standfast/types.hpp"

namespace standfast::python {

enum class Access : std::uint8_t { read, write };

/// Keeps an array's memory alive. One that is strided or misaligned is worked on as a packed copy.
/// All of it needs the GIL.
class Array {
 public:
  /// Takes `object` by the buffer protocol, or else by DLPack. Throws Refusal, naming `argument`.
  Array(nb::handle object, std::string_view argument, Access access);

  [[nodiscard]] const Element& element() const { return element_; }
  /// Whether it is worked on as a packed copy.
  [[nodiscard]] bool scattered() const { return scattered_; }
  /// Whether the stretches of memory from each one's lowest to its highest element meet.
  [[nodiscard]] bool overlaps(const Array& other) const;

  /// A copy of what it holds now, or nothing if it can be used where it lies.
  [[nodiscard]] Bytes pack() const;
  /// `packed` is from `pack`.
  [[nodiscard]] Output buffer(Bytes& packed) const;
  /// Writes a packed copy back, or the beginning of one.
  void unpack(std::span<const std::byte> packed) const;

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;  ///< In bytes.
  };

  struct View {
    View() = default;
    View(const View&) = delete;
    View& operator=(const View&) = delete;
    View(View&&) = delete;
    View& operator=(View&&) = delete;
    ~View() { PyBuffer_Release(&buffer); }

    Py_buffer buffer{};
  };

  [[nodiscard]] std::pair<const std::byte*, const std::byte*> bounds() const;
  void take_buffer(nb::handle object, std::string_view argument, Access access);
  void take_dlpack(nb::handle object, std::string_view argument, Access access);
  template <typename AxisAt>
  void lay_out(std::size_t dimensions, AxisAt axis_at);
  template <typename Visit>
  void for_each_run(std::size_t limit, Visit visit) const;

  View view_;
  nb::ndarray<nb::ro> tensor_;
  std::byte* first_ = nullptr;
  std::size_t count_ = 0;
  Element element_;
  bool scattered_ = false;
  std::vector<Axis> axes_;  // Only if it is scattered.
};

}  // namespace standfast::python
