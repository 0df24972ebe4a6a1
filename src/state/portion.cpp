#include "state/portion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/try.hpp"

namespace standfast::state {
namespace {

/// As "float32[3, 4]".
std::string name_form(const Label& label) {
  return fmt::format("{}[{}]", name_of(label.type), fmt::join(label.shape, ", "));
}

bool shape_gives_size(const Label& label) {
  if (!is_known(label.type)) return false;
  std::uint64_t bytes = size_of(label.type);
  for (const std::uint64_t extent : label.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return false;
  }
  return bytes == label.bytes;
}

Status check_labels(std::span<const Label> labels, const std::string& set) {
  const auto refuse = [&](const std::string& what) {
    return Error(ErrorKind::invalid_argument, fmt::format("in the set \"{}\", {}", set, what));
  };
  std::unordered_set<std::string_view> taken;
  for (const Label& label : labels) {
    if (label.name.empty()) return refuse(fmt::format("array {} has no name", taken.size()));
    if (!taken.insert(label.name).second)
      return refuse(fmt::format("two arrays are named \"{}\"", label.name));
    if (!shape_gives_size(label)) {
      return refuse(fmt::format("the array \"{}\" is {}, and has {} bytes", label.name,
                                name_form(label), label.bytes));
    }
  }
  return {};
}

/// The largest first, each to the holder that has least. `loads` is what they have, by holder.
std::vector<Rank> deal(std::span<const Label> labels, std::span<const Rank> holders,
                       std::vector<std::uint64_t>& loads) {
  std::vector<std::size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::pair(labels[b].bytes, a) < std::pair(labels[a].bytes, b);
  });
  loads.resize(holders.size());
  std::vector<Rank> keepers(labels.size());
  for (const std::size_t array : order) {
    const auto least = std::ranges::min_element(loads);
    *least += labels[array].bytes;
    keepers[array] = holders[static_cast<std::size_t>(least - loads.begin())];
  }
  return keepers;
}

/// For lists that differ. Completes "the checkpoint does not fit: ".
std::string explain_misfit(std::span<const Label> there, std::span<const Label> here) {
  const auto [theirs, ours] = std::ranges::mismatch(there, here);
  const auto lacks = [](std::span<const Label> labels, const Label& label) {
    return std::ranges::find(labels, label.name, &Label::name) == labels.end();
  };
  if (theirs != there.end() && (ours == here.end() || lacks(here, *theirs)))
    return fmt::format("it has an array \"{}\", and this rank has none", theirs->name);
  if (theirs == there.end() || lacks(there, *ours))
    return fmt::format("it lacks the array \"{}\"", ours->name);
  if (theirs->name != ours->name)
    return fmt::format(R"(it has the array "{}" in the place of "{}")", theirs->name, ours->name);
  return fmt::format("the array \"{}\" is {} ({} bytes) there, and {} ({} bytes) here", ours->name,
                     name_form(*theirs), theirs->bytes, name_form(*ours), ours->bytes);
}

}  // namespace

std::size_t Portion::bytes() const {
  std::size_t total = own.bytes.size();
  for (const Part& part : parts) {
    for (const auto array : part.data) total += array.size();
  }
  return total;
}

Result<Portion> portion_of(State& state, const Team& team, std::span<const Rank> keepers, Own own) {
  Portion portion{team.self, std::move(own)};
  std::vector<Rank> ascending(keepers.begin(), keepers.end());
  std::ranges::sort(ascending);
  if (!std::ranges::binary_search(ascending, team.self)) return portion;

  // Only sets with the same holders even each other out: of those, all holders know the sizes.
  std::map<std::vector<Rank>, std::vector<std::uint64_t>> loads;
  for (std::size_t set = 0; set < team.sets.size(); ++set) {
    const recovery::Shards& shards = team.sets[set];
    const std::size_t shard = recovery::shard_of(shards, team.self);
    Replica replica = state.lend(set);
    Part part{team.names[set],
              static_cast<std::uint32_t>(shard),
              static_cast<std::uint32_t>(shards.size()),
              std::move(replica.description),
              labels_of(replica.arrays),
              {},
              {}};
    SF_TRY(check_labels(part.labels, part.set));
    const std::vector<Rank> holders = recovery::only(shards[shard], ascending);
    part.keepers = deal(part.labels, holders, loads[holders]);
    part.data.resize(part.labels.size());
    for (std::size_t array = 0; array < part.data.size(); ++array) {
      if (part.keepers[array] == team.self) part.data[array] = replica.arrays[array].bytes;
    }
    portion.parts.push_back(std::move(part));
  }
  return portion;
}

std::vector<Label> labels_of(std::span<const Array> arrays) {
  std::vector<Label> labels;
  labels.reserve(arrays.size());
  for (const Array& array : arrays)
    labels.push_back({array.name, array.type, array.shape, array.bytes.size()});
  return labels;
}

Result<std::vector<Array>> make_room(State& state, std::size_t set,
                                     std::span<const std::byte> description,
                                     std::span<const Label> labels, std::string_view source) {
  Result<std::vector<Array>> room = state.make_room(set, description);
  SF_TRY(room);
  const std::vector<Label> here = labels_of(room.value());
  if (std::ranges::equal(labels, here)) return room;
  return Error(ErrorKind::invalid_argument,
               fmt::format("{} does not fit the set \"{}\": {}", source, state.sets().at(set).name,
                           explain_misfit(labels, here)));
}

}  // namespace standfast::state
