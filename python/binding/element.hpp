// The element types of the buffer protocol and of DLPack, as the library's.
#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "standfast/types.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// A number, a Located number, or raw bytes.
struct Element {
  DataType type = DataType::byte;
  std::size_t bytes = 1;

  /// For `Buffer::width`.
  [[nodiscard]] std::size_t width() const { return bytes == size_of(type) ? 0 : bytes; }
  [[nodiscard]] std::size_t alignment() const {
    return type == DataType::byte ? 1 : std::min(bytes, alignof(double));
  }
};

/// `format` is in the notation of Python's struct module, as PEP 3118 extends it.
std::optional<Element> element_of(std::string_view format, std::size_t bytes);
std::optional<Element> element_of(nb::dlpack::dtype dtype);

}  // namespace standfast::python
