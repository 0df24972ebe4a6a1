#include "state/checkpoint/names.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/limits.hpp"

namespace standfast::state::checkpoint {
namespace {

// By Standing.
constexpr std::array<std::string_view, 5> kSuffixes{"", ".partial-", ".damaged", ".abandoned",
                                                    ".old"};
// A name with a higher view is not ours: no job could count on from it.
constexpr std::uint64_t kHighestView = std::uint64_t{1} << 62U;

/// The first numbers in a name. It is ours if it can be spelled again from them.
std::array<std::uint64_t, 3> numbers_in(std::string_view name) {
  std::array<std::uint64_t, 3> numbers{};
  for (std::uint64_t& value : numbers) {
    const std::size_t digit = name.find_first_of("0123456789");
    if (digit == std::string_view::npos) break;
    const char* end = std::from_chars(name.data() + digit, name.data() + name.size(), value).ptr;
    name.remove_prefix(end - name.data());
  }
  return numbers;
}

std::string stem_of(std::size_t set, std::uint32_t shard, Rank rank) {
  return fmt::format("set-{}-shard-{}-rank-{}", set, shard, number(rank));
}

}  // namespace

std::string name_of(const Entry& entry) {
  const std::string name =
      fmt::format("view-{:06}-step-{:09}{}", number(entry.stamp.view), number(entry.stamp.step),
                  kSuffixes.at(number(entry.standing)));
  return entry.standing == Standing::partial ? name + std::to_string(entry.attempt) : name;
}

std::optional<Entry> entry_named(std::string_view name) {
  const auto [view, step, attempt] = numbers_in(name);
  for (std::size_t standing = 0; standing < kSuffixes.size(); ++standing) {
    const Entry entry{{ViewId{view}, Step{step}}, static_cast<Standing>(standing), attempt};
    if (view <= kHighestView && name_of(entry) == name) return entry;
  }
  return {};
}

std::string index_file(Rank rank) { return fmt::format("rank-{}.json", number(rank)); }
std::string unfinished_index_file(Rank rank) { return index_file(rank) + ".new"; }
std::string own_file(Rank rank) { return fmt::format("rank-{}.own", number(rank)); }

std::string arrays_file(std::size_t set, std::uint32_t shard, Rank rank) {
  return stem_of(set, shard, rank) + ".safetensors";
}

std::string description_file(std::size_t set, std::uint32_t shard, Rank rank) {
  return stem_of(set, shard, rank) + ".description";
}

std::optional<Rank> writer_of(std::string_view file) {
  const std::array numbers = numbers_in(file);
  const std::uint64_t last = file.starts_with("set") ? numbers[2] : numbers[0];
  if (last >= limits::kRanks) return {};
  const Rank rank = rank_at(last);
  const auto shard = static_cast<std::uint32_t>(numbers[1]);
  const bool known = file == index_file(rank) || file == unfinished_index_file(rank) ||
                     file == own_file(rank) || file == arrays_file(numbers[0], shard, rank) ||
                     file == description_file(numbers[0], shard, rank);
  return known ? std::optional(rank) : std::nullopt;
}

bool is_ours(std::string_view file) {
  return file == kManifest || file == kFailed || writer_of(file).has_value();
}

}  // namespace standfast::state::checkpoint
