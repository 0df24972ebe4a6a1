// The names of checkpoints and of their files. Nothing that a user has named is part of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/loop.hpp"

namespace standfast::state::checkpoint {

enum class Standing : std::uint8_t {
  sealed,     ///< In place. No other is ever loaded.
  partial,    ///< Being written.
  damaged,    ///< The job has gone on from an earlier one, since this could not be read.
  abandoned,  ///< The job has gone back to an earlier one, by choice.
  doomed,     ///< Being deleted.
};

/// A folder in the job's checkpoint folder.
struct Entry {
  wire::Stamp stamp{};
  Standing standing = Standing::sealed;
  std::uint64_t attempt = 0;  ///< Tells apart the partial ones of one stamp.
};

std::string name_of(const Entry& entry);
/// Nothing, if the name is not ours.
std::optional<Entry> entry_named(std::string_view name);

inline constexpr std::string_view kManifest = "manifest.json";
/// In a partial checkpoint: it will never be whole.
inline constexpr std::string_view kFailed = "failed";

std::string index_file(Rank rank);
std::string unfinished_index_file(Rank rank);
std::string own_file(Rank rank);
std::string arrays_file(std::size_t set, std::uint32_t shard, Rank rank);
std::string description_file(std::size_t set, std::uint32_t shard, Rank rank);

/// The rank, if the name is one of those five.
std::optional<Rank> writer_of(std::string_view file);
bool is_ours(std::string_view file);

}  // namespace standfast::state::checkpoint
