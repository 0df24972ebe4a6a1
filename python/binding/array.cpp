#include "array.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

namespace standfast::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Element {
  Code code;
  DataType type;
};

constexpr std::array<Element, 13> kElements{{
    {Code::Float, DataType::float32},
    {Code::Float, DataType::float64},
    {Code::Float, DataType::float16},
    {Code::Bfloat, DataType::bfloat16},
    {Code::Int, DataType::int8},
    {Code::Int, DataType::int16},
    {Code::Int, DataType::int32},
    {Code::Int, DataType::int64},
    {Code::UInt, DataType::uint8},
    {Code::UInt, DataType::uint16},
    {Code::UInt, DataType::uint32},
    {Code::UInt, DataType::uint64},
    {Code::Bool, DataType::boolean},
}};

constexpr std::string_view kTypesAllowed =
    ": use bool, an integer type, float16, bfloat16, float32 or float64";

std::optional<DataType> element_type(Code code, std::size_t bits) {
  for (const Element& element : kElements) {
    if (element.code == code && size_of(element.type) * 8 == bits) return element.type;
  }
  return std::nullopt;
}

/// `format` is in the notation of Python's struct module. Our hosts are little-endian.
std::optional<DataType> element_type(std::string_view format, std::size_t bits) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format.size() != 1) return std::nullopt;
  if (format.find_first_of("efd") == 0) return element_type(Code::Float, bits);
  if (format.find_first_of("bhilqn") == 0) return element_type(Code::Int, bits);
  if (format.find_first_of("cBHILQN") == 0) return element_type(Code::UInt, bits);
  return format == "?" ? element_type(Code::Bool, bits) : std::nullopt;
}

std::string text_of(const nb::python_error& error) { return nb::str(error.value()).c_str(); }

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

std::string type_of(nb::handle object) { return nb::inst_name(object).c_str(); }

/// Calls `visit(in the array, in the packed copy, bytes)` for each run of adjacent elements.
template <typename Visit>
void Array::for_each_run(Visit visit) {
  std::size_t outer = axes_.size();
  auto run = static_cast<std::int64_t>(size_of(type_));
  while (outer > 0 && axes_[outer - 1].stride == run) run *= axes_[--outer].extent;

  const auto bytes = static_cast<std::size_t>(run);
  std::vector<std::int64_t> position(outer);
  std::int64_t offset = 0;
  for (std::size_t done = 0; done < packed_.size(); done += bytes) {
    visit(first_ + offset, packed_.data() + done, bytes);
    for (std::size_t axis = outer; axis-- > 0;) {
      offset += axes_[axis].stride;
      if (++position[axis] < axes_[axis].extent) break;
      offset -= axes_[axis].stride * axes_[axis].extent;
      position[axis] = 0;
    }
  }
}

/// Counts the elements, and makes the packed copy if one is needed.
template <typename AxisAt>
void Array::lay_out(std::size_t dimensions, AxisAt axis_at) {
  const std::size_t item = size_of(type_);
  bool usable = reinterpret_cast<std::uintptr_t>(first_) % item == 0;
  count_ = 1;
  for (std::size_t index = dimensions; index-- > 0;) {
    const Axis axis = axis_at(index);
    if (axis.extent > 1 && axis.stride != static_cast<std::int64_t>(count_ * item)) usable = false;
    count_ *= static_cast<std::size_t>(axis.extent);
  }
  if (usable || count_ == 0) return;

  for (std::size_t index = 0; index < dimensions; ++index) {
    if (axis_at(index).extent > 1) axes_.push_back(axis_at(index));
  }
  packed_.resize(count_ * item);
  for_each_run([](const std::byte* array, std::byte* packed, std::size_t bytes) {
    std::memcpy(packed, array, bytes);
  });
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
  const auto type = element_type(format, static_cast<std::size_t>(view.itemsize) * 8);
  if (!type) {
    throw Refusal(argument, "has an unsupported dtype (buffer format '" + std::string(format) +
                                "')" + std::string(kTypesAllowed));
  }
  type_ = *type;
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
  const auto type = element_type(static_cast<Code>(dtype.code), dtype.bits);
  if (!type || dtype.lanes != 1) {
    throw Refusal(argument, "has an unsupported dtype (DLPack code " + std::to_string(dtype.code) +
                                ", " + std::to_string(dtype.bits) + " bits)" +
                                std::string(kTypesAllowed));
  }
  type_ = *type;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): written only if taken as writable.
  first_ = static_cast<std::byte*>(const_cast<void*>(tensor_.data()));
  lay_out(tensor_.ndim(), [&](std::size_t index) {
    return Axis{static_cast<std::int64_t>(tensor_.shape(index)),
                tensor_.stride(index) * static_cast<std::int64_t>(size_of(type_))};
  });
}

void Array::write_back() {
  if (packed_.empty()) return;
  for_each_run([](std::byte* array, const std::byte* packed, std::size_t bytes) {
    std::memcpy(array, packed, bytes);
  });
}

void Array::spoil() {
  using enum DataType;
  const bool floating =
      type_ == float16 || type_ == bfloat16 || type_ == float32 || type_ == float64;
  // All ones is a NaN in each of the four formats.
  if (count_ > 0) std::memset(buffer().data, floating ? 0xFF : 0, count_ * size_of(type_));
}

}  // namespace standfast::python
