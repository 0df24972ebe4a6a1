// A Python array's memory, as the packed buffer that a collective takes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/types.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// Why an argument cannot be used. It never reaches Python: it becomes `Call::refusal`.
class Refusal : public std::runtime_error {
 public:
  Refusal(std::string_view argument, const std::string& problem)
      : std::runtime_error(std::string(argument) + " " + problem) {}
};

/// The name of an object's type, for messages.
std::string type_of(nb::handle object);

enum class Access : std::uint8_t { read, write };

/// Keeps an array's memory alive. One that is strided or misaligned is worked on as a packed copy.
/// All of it needs the GIL.
class Array {
 public:
  /// Takes `object` by the buffer protocol, or else by DLPack. Throws Refusal, naming `argument`.
  Array(nb::handle object, std::string_view argument, Access access);

  [[nodiscard]] Output buffer() {
    return {packed_.empty() ? first_ : packed_.data(), count_, type_};
  }

  /// Makes the array show what `buffer` holds.
  void write_back();
  /// Fills `buffer` with NaN, or with zeros if its type has no NaN.
  void spoil();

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

  void take_buffer(nb::handle object, std::string_view argument, Access access);
  void take_dlpack(nb::handle object, std::string_view argument, Access access);
  template <typename AxisAt>
  void lay_out(std::size_t dimensions, AxisAt axis_at);
  template <typename Visit>
  void for_each_run(Visit visit);

  View view_;
  nb::ndarray<nb::ro> tensor_;
  std::byte* first_ = nullptr;
  std::size_t count_ = 0;
  DataType type_ = DataType::byte;
  std::vector<Axis> axes_;  // Empty, like `packed_`, if the array is used where it lies.
  Bytes packed_;
};

}  // namespace standfast::python
