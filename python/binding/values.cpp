#include "values.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cmath>

namespace standfast::python {
namespace {

constexpr double kLongestTimeout = 1e9;  // Thirty years, which still fits in nanoseconds.

/// Takes the result of `str` or `repr`. Either may have raised, or made text that is not UTF-8.
std::string printed(PyObject* result) {
  const nb::object text = nb::steal(result);
  const char* letters = text.is_valid() ? PyUnicode_AsUTF8AndSize(text.ptr(), nullptr) : nullptr;
  if (letters != nullptr) return letters;
  PyErr_Clear();
  return "(unprintable)";
}

}  // namespace

std::string type_of(nb::handle object) { return nb::inst_name(object).c_str(); }

std::string shown(nb::handle object) {
  // To Python an array is a number too.
  const bool scalar = PyNumber_Check(object.ptr()) != 0 && PySequence_Check(object.ptr()) == 0;
  const bool brief = scalar || nb::isinstance<nb::str>(object) || object.is_none();
  return brief ? printed(PyObject_Repr(object.ptr())) : "an object of type " + type_of(object);
}

std::string text_of(const nb::python_error& error) {
  return printed(PyObject_Str(error.value().ptr()));
}

std::string raised(const nb::python_error& error) {
  const std::string text = text_of(error);
  return "raised " + type_of(error.value()) + (text.empty() ? "" : ": " + text);
}

std::string_view parse_text(nb::handle object, std::string_view argument) {
  std::string_view text;
  if (object.is_none() || nb::try_cast(object, text)) return text;
  throw Refusal(argument, "must be a str, not " + shown(object));
}

std::optional<Seconds> parse_timeout(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  double seconds = 0;
  if (!nb::try_cast(object, seconds) || std::isnan(seconds) || seconds < 0) {
    throw Refusal("timeout", "must be a number of seconds, 0 or more, not " + shown(object));
  }
  return Seconds(std::min(seconds, kLongestTimeout));
}

Options parse_options(nb::handle label, nb::handle timeout) {
  return {parse_text(label, "label"), parse_timeout(timeout)};
}

bool parse_truth(nb::handle object) { return static_cast<bool>(nb::bool_(object)); }

Op parse_op(nb::handle object) {
  std::string_view name;
  if (nb::try_cast(object, name) && name != name_of(Op::custom)) {
    const auto* found = std::ranges::find(detail::kOps, name);
    if (found != detail::kOps.end()) return static_cast<Op>(found - detail::kOps.begin());
    if (name == "prod") return Op::product;
    if (name == "avg") return Op::average;
  }
  std::string known;
  for (const std::string_view each : detail::kOps) {
    if (each != name_of(Op::custom)) known.append(each).append(", ");
  }
  throw Refusal("op", "must be one of " + known + "or a function, not " + shown(object));
}

std::vector<std::uint64_t> parse_table(nb::handle object, std::string_view argument, int ranks) {
  if (PySequence_Check(object.ptr()) == 0) {
    throw Refusal(argument, "must be a sequence of integers, not " + shown(object));
  }
  const std::size_t length = nb::len(object);
  if (length != static_cast<std::size_t>(ranks)) {
    throw Refusal(argument, "has " + std::to_string(length) + " entries for " +
                                std::to_string(ranks) + " ranks");
  }
  const std::string entry = "each of " + std::string(argument);
  std::vector<std::uint64_t> table(length);
  for (std::size_t rank = 0; rank < length; ++rank) {
    table[rank] = parse_unsigned(nb::object(object[rank]), entry);
  }
  return table;
}

}  // namespace standfast::python
