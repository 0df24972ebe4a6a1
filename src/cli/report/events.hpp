// The text of an events file, as values. docs/commands.md describes the events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "standfast/error.hpp"

namespace standfast::cli::report {

struct Field {
  std::string name;
  std::string text;           ///< A string's own text, or else the value in JSON. Always UTF-8.
  double number = 0;          ///< Of a number. It is 1 for `true`.
  std::vector<Rank> ranks{};  ///< Of a field that the report reads as a rank, or as a list of them.
};

struct Event {
  double time = 0;  ///< Unix seconds.
  std::string name;
  std::vector<Field> fields{};
  std::size_t line = 0;
  std::size_t source = 0;  ///< Which of a job's files it is from, once they are merged.

  /// An empty field if it has none of that name.
  [[nodiscard]] const Field& operator[](std::string_view field) const;
};

struct Log {
  std::string path;
  std::vector<Event> events{};
  bool cut = false;  ///< Its last line is unfinished, and was left out.
};

/// Takes any bytes. Events of unknown names are kept, and those that a timeline is made of have the
/// fields that it needs, with ranks in range. An error names `path` and the line.
Result<Log> parse_events(std::string_view path, std::string_view text);

}  // namespace standfast::cli::report
