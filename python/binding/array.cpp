#include "array.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>
#include <string>

#include "values.hpp"

namespace standfast::python {
namespace {

/// Of more than one element each, so an array with more of them would not fit in a size_t.
constexpr std::size_t kMostAxes = 64;

constexpr std::string_view kTypesAllowed =
    ": use bool, an integer, floating or complex type, or records without objects";

/// nanobind does not say why it could not take an object, so ask the object itself.
std::string why_no_dlpack(nb::handle object) {
  const std::string subject = "is of type " + type_of(object);
  if (!nb::hasattr(object, "__dlpack__")) {
    return subject + ", not an array with the buffer protocol or DLPack";
  }
  try {
    object.attr("__dlpack__")();
  } catch (const nb::python_error& error) {
    return subject + " and does not share its memory: " + text_of(error);
  }
  return subject + " and does not share its memory";
}

}  // namespace

/// Calls `visit(in the array, offset in a packed copy, bytes)` for each run of adjacent elements,
/// until `limit` bytes are covered.
template <typename Visit>
void Array::for_each_run(std::size_t limit, Visit visit) const {
  std::size_t outer = axes_.size();
  auto run = static_cast<std::int64_t>(element_.bytes);
  while (outer > 0 && axes_[outer - 1].stride == run) run *= axes_[--outer].extent;

  const auto bytes = static_cast<std::size_t>(run);
  std::array<std::int64_t, kMostAxes> position{};
  std::int64_t offset = 0;
  for (std::size_t done = 0; done < limit; done += bytes) {
    visit(first_ + offset, done, std::min(bytes, limit - done));
    for (std::size_t axis = outer; axis-- > 0;) {
      offset += axes_[axis].stride;
      if (++position[axis] < axes_[axis].extent) break;
      offset -= axes_[axis].stride * axes_[axis].extent;
      position[axis] = 0;
    }
  }
}

/// Counts the elements, and finds whether they can be used where they lie.
template <typename AxisAt>
void Array::lay_out(std::size_t dimensions, AxisAt axis_at) {
  bool usable = reinterpret_cast<std::uintptr_t>(first_) % element_.alignment() == 0;
  std::size_t bytes = element_.bytes;
  for (std::size_t index = dimensions; index-- > 0;) {
    const Axis axis = axis_at(index);
    if (axis.extent > 1 && axis.stride != static_cast<std::int64_t>(bytes)) usable = false;
    if (__builtin_mul_overflow(bytes, axis.extent, &bytes)) throw std::bad_alloc();
  }
  count_ = bytes / element_.bytes;
  scattered_ = !usable && count_ > 0;
  for (std::size_t index = 0; scattered_ && index < dimensions; ++index) {
    if (axis_at(index).extent > 1) axes_.push_back(axis_at(index));
  }
}

Array::Array(nb::handle object, std::string_view argument, Access access) {
  if (PyObject_CheckBuffer(object.ptr()) != 0) {
    take_buffer(object, argument, access);
  } else {
    take_dlpack(object, argument, access);
  }
  const auto repeats = [](const Axis& axis) { return axis.stride == 0; };
  if (access == Access::write && std::ranges::any_of(axes_, repeats)) {
    throw Refusal(argument, "has elements that share memory, so it cannot be written");
  }
}

void Array::take_buffer(nb::handle object, std::string_view argument, Access access) {
  Py_buffer& view = view_.buffer;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    throw Refusal(argument, "does not share its memory: " + text_of(nb::python_error()));
  }
  if (access == Access::write && view.readonly != 0) throw Refusal(argument, "is read-only");

  const std::string_view format = view.format != nullptr ? view.format : "B";
  const auto element = element_of(format, static_cast<std::size_t>(view.itemsize));
  if (!element) {
    throw Refusal(argument, "has an unsupported dtype (buffer format '" + std::string(format) +
                                "')" + std::string(kTypesAllowed));
  }
  element_ = *element;
  first_ = static_cast<std::byte*>(view.buf);
  if (view.strides == nullptr) {  // ctypes gives none, although asked. Its arrays are packed.
    lay_out(1, [&](std::size_t) { return Axis{view.len / view.itemsize, view.itemsize}; });
  } else {
    lay_out(static_cast<std::size_t>(view.ndim),
            [&](std::size_t index) { return Axis{view.shape[index], view.strides[index]}; });
  }
}

void Array::take_dlpack(nb::handle object, std::string_view argument, Access access) {
  nb::ndarray<> writable;
  if (access == Access::write && !object.is_none() && nb::try_cast(object, writable, false)) {
    tensor_ = nb::ndarray<nb::ro>(writable);
  } else if (object.is_none() || !nb::try_cast(object, tensor_, false)) {
    throw Refusal(argument, why_no_dlpack(object));
  } else if (access == Access::write) {
    throw Refusal(argument, "is read-only");
  }
  if (tensor_.device_type() != nb::device::cpu::value) {
    throw Refusal(argument, "is not in CPU memory");
  }

  const nb::dlpack::dtype dtype = tensor_.dtype();
  const auto element = element_of(dtype);
  if (!element) {
    throw Refusal(argument, "has an unsupported dtype (DLPack code " + std::to_string(dtype.code) +
                                ", " + std::to_string(dtype.bits) + " bits)" +
                                std::string(kTypesAllowed));
  }
  element_ = *element;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): written only if taken as writable.
  first_ = static_cast<std::byte*>(const_cast<void*>(tensor_.data()));
  lay_out(tensor_.ndim(), [&](std::size_t index) {
    return Axis{static_cast<std::int64_t>(tensor_.shape(index)),
                tensor_.stride(index) * static_cast<std::int64_t>(element_.bytes)};
  });
}

std::pair<const std::byte*, const std::byte*> Array::bounds() const {
  const std::byte* low = first_;
  const std::byte* high = first_ + (element_.bytes * (scattered_ ? 1 : count_));
  for (const Axis& axis : axes_) (axis.stride < 0 ? low : high) += axis.stride * (axis.extent - 1);
  return {low, high};
}

bool Array::overlaps(const Array& other) const {
  const auto [low, high] = bounds();
  const auto [other_low, other_high] = other.bounds();
  return std::max(low, other_low) < std::min(high, other_high);
}

Bytes Array::pack() const {
  if (!scattered_) return {};
  Bytes packed(count_ * element_.bytes);
  for_each_run(packed.size(), [&](const std::byte* run, std::size_t offset, std::size_t bytes) {
    std::memcpy(packed.data() + offset, run, bytes);
  });
  return packed;
}

Output Array::buffer(Bytes& packed) const {
  return {scattered_ ? packed.data() : first_, count_, element_.type, element_.width()};
}

void Array::unpack(std::span<const std::byte> packed) const {
  if (packed.empty()) return;
  for_each_run(packed.size(), [&](std::byte* run, std::size_t offset, std::size_t bytes) {
    std::memcpy(run, packed.data() + offset, bytes);
  });
}

}  // namespace standfast::python
