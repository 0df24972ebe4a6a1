#pragma once

#include <stdexcept>

#define SF_TEXT_OF(value) #value
#define SF_TEXT(value) SF_TEXT_OF(value)

/// Asserts what only a bug in this library can make false; never what a peer or a caller supplied.
#define SF_CHECK(condition) \
  ::standfast::check(static_cast<bool>(condition), __FILE__ ":" SF_TEXT(__LINE__) ": " #condition)

namespace standfast {

/// Leaving a noexcept function, the exception prints its text and aborts the process.
inline void check(bool holds, const char* what) noexcept {  // NOLINT(bugprone-exception-escape)
  if (!holds) [[unlikely]] {
    [what] { throw std::logic_error(what); }();
  }
}

}  // namespace standfast
