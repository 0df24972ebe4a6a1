// Words as people type them, and the word that they may have meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace standfast {

/// Without the white space around it.
std::string_view trimmed(std::string_view text);

/// Trimmed, and in lower case.
std::string plain(std::string_view text);

/// The nearest of `known` that `typed` is the beginning of, or is a few slips away from; or null.
/// Letter case, leading dashes and dashes for underscores make no difference.
const std::string* nearest(std::string_view typed, std::span<const std::string> known);

}  // namespace standfast
