// Reading plain arguments of any Python type. What cannot be used throws a Refusal.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "interpreter.hpp"
#include "standfast/call.hpp"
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

/// For a call whose bad argument is this rank's error alone: raises it as `InvalidArgument`.
template <typename SetUp>
void parse_or_raise(const char* call, SetUp set_up) {
  std::optional<nb::python_error> interruption;  // No other rank waits, so it need be no refusal.
  const std::string refusal = refusal_of([&] {
    try {
      set_up();
    } catch (nb::python_error& error) {
      if (error.matches(PyExc_Exception)) throw;
      interruption.emplace(std::move(error));
    }
  });
  if (interruption) throw nb::python_error(*std::move(interruption));
  if (!refusal.empty()) raise({ErrorKind::invalid_argument, call + (": " + refusal)});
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

/// An instance of a class of this module, which is called `name` there.
template <typename Bound>
Bound& parse_instance(nb::handle object, std::string_view argument, const char* name) {
  if (nb::isinstance<Bound>(object)) return nb::cast<Bound&>(object);
  throw Refusal(argument, std::string("must be a standfast.") + name + ", not " + shown(object));
}

/// None is empty. The result lives as long as `object`.
std::string_view parse_text(nb::handle object, std::string_view argument);
std::optional<Seconds> parse_timeout(nb::handle object);
Options parse_options(nb::handle label, nb::handle timeout);
bool parse_truth(nb::handle object);
/// A built-in operator, by its name.
Op parse_op(nb::handle object);
/// A sequence with one number for each of `ranks`.
std::vector<std::uint64_t> parse_table(nb::handle object, std::string_view argument, int ranks);

/// An argument of any type, None included.
constexpr auto any(const char* name) { return nb::arg(name).none(); }

}  // namespace standfast::python
