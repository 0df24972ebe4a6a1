// Numbers that must not be mixed up with each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace standfast {

enum class Rank : std::int32_t {};
/// Numbers the views of a job, from 1. A view says who holds each rank.
enum class ViewId : std::uint64_t {};
/// Numbers the groups of a job, from 1. A group that a repair revives gets a new number.
enum class GroupId : std::uint64_t {};
inline constexpr GroupId kFirstWorld{1};
/// Numbers the steps of the protected loop, from 0.
enum class Step : std::uint64_t {};
/// Numbers a group's collectives, from 1. 0 stands before the first.
enum class Sequence : std::uint64_t {};
/// Numbers the processes that an agent starts: ranks, spares and replacements.
enum class WorkerId : std::uint32_t {};
/// Counts the holders of one rank, from 0.
enum class Tenure : std::uint32_t {};
/// Drawn at random by an agent, so one that is started again is a new host. Never 0.
enum class HostId : std::uint64_t {};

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

inline std::vector<Rank> all_ranks(std::size_t size) {
  std::vector<Rank> ranks;
  while (ranks.size() < size) ranks.push_back(rank_at(ranks.size()));
  return ranks;
}

/// Of a table with a row for each rank, the ranks whose rows pass the test, in ascending order.
template <typename Row, typename Test>
std::vector<Rank> ranks_where(const std::vector<Row>& rows, Test test) {
  std::vector<Rank> ranks;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (test(rows[index])) ranks.push_back(rank_at(index));
  }
  return ranks;
}

}  // namespace standfast
