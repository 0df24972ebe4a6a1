#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace standfast::cli {

using Json = nlohmann::ordered_json;

/// On one line, unless it has an `indent`. Bytes that are not UTF-8 are replaced.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace standfast::cli
