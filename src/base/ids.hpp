// Numbers that must not be mixed up with each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace standfast {

enum class Rank : std::int32_t {};
/// Numbers the views of a job, from 1. A view says who holds each rank.
enum class ViewId : std::uint64_t {};
/// Numbers the steps of the protected loop, from 0.
enum class Step : std::uint64_t {};
/// Numbers a group's operations within a view, from 1. 0 stands before the first.
enum class Sequence : std::uint64_t {};
/// Numbers the processes that an agent starts: ranks, spares and replacements.
enum class WorkerId : std::uint32_t {};

template <typename Id>
  requires std::is_enum_v<Id>
constexpr auto number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

template <typename Id>
  requires std::is_enum_v<Id>
constexpr Id successor(Id id) {
  return static_cast<Id>(number(id) + 1);
}

constexpr std::size_t index_of(Rank rank) { return static_cast<std::size_t>(rank); }
constexpr Rank rank_at(std::size_t index) { return static_cast<Rank>(index); }

}  // namespace standfast
