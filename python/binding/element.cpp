#include "element.hpp"

#include <array>
#include <string>

namespace standfast::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Number {
  Code code;
  DataType type;
  std::string_view letters;  ///< Those that may mean it in a format. Some vary in size.
};

constexpr std::array<Number, 15> kNumbers{{
    {Code::Float, DataType::float32, "f"},
    {Code::Float, DataType::float64, "d"},
    {Code::Float, DataType::float16, "e"},
    {Code::Bfloat, DataType::bfloat16, ""},
    {Code::Int, DataType::int8, "b"},
    {Code::Int, DataType::int16, "h"},
    {Code::Int, DataType::int32, "il"},
    {Code::Int, DataType::int64, "lqn"},
    {Code::UInt, DataType::uint8, "Bc"},
    {Code::UInt, DataType::uint16, "H"},
    {Code::UInt, DataType::uint32, "IL"},
    {Code::UInt, DataType::uint64, "LQN"},
    {Code::Bool, DataType::boolean, "?"},
    {Code::Complex, DataType::complex64, "f"},
    {Code::Complex, DataType::complex128, "d"},
}};

/// Our hosts are little-endian, so these marks of byte order change nothing.
bool is_native_order(char mark) { return mark == '@' || mark == '=' || mark == '<'; }

std::optional<Element> number_of(std::string_view format, std::size_t bytes) {
  const bool complex = format.starts_with('Z');
  if (complex) format.remove_prefix(1);
  if (format.size() != 1) return std::nullopt;
  for (const Number& number : kNumbers) {
    if (size_of(number.type) == bytes && (number.code == Code::Complex) == complex &&
        number.letters.find(format) != std::string_view::npos) {
      return Element{number.type, bytes};
    }
  }
  return std::nullopt;
}

/// A record of a `value`, padding up to eight bytes, and a 64-bit `index`.
std::optional<Element> located_of(std::string_view format) {
  std::string fields(format);
  std::erase_if(fields, is_native_order);
  for (const std::size_t bytes : {1U, 2U, 4U, 8U}) {
    const std::string middle = ":value:" + std::string(8 - bytes, 'x');
    const std::string_view rest = std::string_view(fields).substr(3);
    if (rest != middle + "l:index:}" && rest != middle + "q:index:}") continue;
    if (const auto value = number_of(fields.substr(2, 1), bytes)) {
      return Element{value->type, kLocatedBytes};
    }
  }
  return std::nullopt;
}

/// The names of fields stand between colons.
bool has_objects(std::string_view format) {
  bool in_name = false;
  for (const char letter : format) {
    if (letter == ':') in_name = !in_name;
    if (letter == 'O' && !in_name) return true;
  }
  return false;
}

}  // namespace

std::optional<Element> element_of(std::string_view format, std::size_t bytes) {
  if (!format.empty() && is_native_order(format.front())) format.remove_prefix(1);
  if (const auto number = number_of(format, bytes)) return number;

  const bool record = format.starts_with("T{") && format.ends_with('}');
  if (record && bytes == kLocatedBytes) {
    if (const auto located = located_of(format)) return located;
  }
  const bool void_or_text = format.ends_with('x') || format.ends_with('s') || format.ends_with('w');
  if (bytes == 0 || !(record || void_or_text) || has_objects(format)) return std::nullopt;
  return Element{DataType::byte, bytes};
}

std::optional<Element> element_of(nb::dlpack::dtype dtype) {
  for (const Number& number : kNumbers) {
    const std::size_t bytes = size_of(number.type);
    if (number.code == static_cast<Code>(dtype.code) && bytes * 8 == dtype.bits &&
        dtype.lanes == 1) {
      return Element{number.type, bytes};
    }
  }
  return std::nullopt;
}

}  // namespace standfast::python
