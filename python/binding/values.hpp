// Reading plain arguments of any Python type. What cannot be used throws a Refusal.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/types.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// Why an argument cannot be used. It never reaches Python as it is: see `refusal_of`.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(std::string_view cause) : std::runtime_error(std::string(cause)) {}
  Refusal(std::string_view argument, const std::string& problem)
      : std::runtime_error(std::string(argument) + " " + problem) {}
};

// For messages.
std::string type_of(nb::handle object);
std::string shown(nb::handle object);
std::string text_of(const nb::python_error& error);
/// Such as "raised ValueError: no data".
std::string raised(const nb::python_error& error);

/// Runs `set_up`, and returns why it failed, or nothing.
template <typename SetUp>
std::string refusal_of(SetUp set_up) {
  try {
    set_up();
    return {};
  } catch (const Refusal& refusal) {
    return refusal.what();
  } catch (const nb::python_error& error) {
    return "reading the arguments " + raised(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";  // Short enough to need none.
  } catch (const std::length_error&) {
    return "out of memory";
  }
}

/// `wanted` completes "must be".
template <typename Integer>
Integer parse_integer(nb::handle object, std::string_view argument, const char* wanted) {
  Integer value = 0;
  if (PyIndex_Check(object.ptr()) != 0 && nb::try_cast(object, value)) return value;
  throw Refusal(argument, std::string("must be ") + wanted + ", not " + shown(object));
}

inline int parse_rank(nb::handle object, std::string_view argument) {
  return parse_integer<int>(object, argument, "a rank");
}
inline std::uint64_t parse_unsigned(nb::handle object, std::string_view argument) {
  return parse_integer<std::uint64_t>(object, argument, "an integer from 0 to 2**64 - 1");
}
inline std::int64_t parse_signed(nb::handle object, std::string_view argument) {
  return parse_integer<std::int64_t>(object, argument, "an integer of 64 bits");
}

/// None is empty. The result lives as long as `object`.
std::string_view parse_text(nb::handle object, std::string_view argument);
std::optional<Seconds> parse_timeout(nb::handle object);
bool parse_truth(nb::handle object);
/// A built-in operator, by its name.
Op parse_op(nb::handle object);
/// A sequence with one number for each of `ranks`.
std::vector<std::uint64_t> parse_table(nb::handle object, std::string_view argument, int ranks);

/// An argument of any type, None included.
constexpr auto any(const char* name) { return nb::arg(name).none(); }

}  // namespace standfast::python
