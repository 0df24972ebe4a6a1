#include "base/spelling.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace standfast {
namespace {

constexpr std::size_t kLettersPerSlip = 3;

std::string letters_of(std::string_view word) {
  std::string letters = plain(word);
  std::ranges::replace(letters, '_', '-');
  return letters.erase(0, letters.find_first_not_of('-'));
}

/// A slip is a letter that is added, dropped, changed, or swapped with the next.
std::size_t slips_between(std::string_view one, std::string_view other) {
  std::vector<std::size_t> earlier;
  std::vector<std::size_t> last(other.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= one.size(); ++i) {
    std::vector<std::size_t> row(other.size() + 1, i);
    for (std::size_t j = 1; j <= other.size(); ++j) {
      const std::size_t change = one[i - 1] == other[j - 1] ? 0 : 1;
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + change});
      if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
        row[j] = std::min(row[j], earlier[j - 2] + 1);
    }
    earlier = std::exchange(last, std::move(row));
  }
  return last.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string plain(std::string_view text) {
  std::string lower(trimmed(text));
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

const std::string* nearest(std::string_view typed, std::span<const std::string> known) {
  const std::string letters = letters_of(typed);
  const std::size_t allowed = letters.size() / kLettersPerSlip;
  const std::string* best = nullptr;
  std::size_t fewest = SIZE_MAX;
  for (const std::string& word : known) {
    const std::string right = letters_of(word);
    const std::size_t slips = slips_between(letters, right);
    const bool near = slips <= allowed || (allowed > 0 && right.starts_with(letters));
    if (!near || slips >= fewest) continue;
    best = &word;
    fewest = slips;
  }
  return best;
}

}  // namespace standfast
