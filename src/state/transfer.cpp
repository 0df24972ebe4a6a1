#include "state/transfer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "kernels/copy.hpp"
#include "state/shipment.hpp"
#include "wire/codec.hpp"

namespace standfast::state {
namespace {

constexpr std::size_t kLeastShare = 4 * limits::kKiB;  // Of a shard, for each of its sources.
constexpr std::size_t kStreamingFrom = limits::kMiB;   // Such an array is copied past the cache.

/// The members that hold this rank's shard of a set.
std::vector<Rank> holders_of(const Team& team, std::size_t set) {
  const recovery::Shards& shards = team.sets[set];
  return recovery::only(shards[recovery::shard_of(shards, team.self)], team.members);
}

Status adopt_all(const Shipment& shipment, const Team& team, State& state) {
  SF_TRY(shipment.check());
  for (std::size_t set = 0; set < team.sets.size(); ++set) SF_TRY(state.adopt(set));
  return {};
}

/// The first source of each shard describes it to those who lack it. Then each source sends an
/// equal share of its bytes.
class Transfer {
 public:
  Transfer(Context& context, const Team& team, std::span<const Rank> sources, State& state)
      : context_(context),
        team_(team),
        state_(state),
        sources_(sources.begin(), sources.end()),
        arrays_(context, team) {
    std::ranges::sort(sources_);
  }

  Status run(Step step) {
    const bool good = is_source(team_.self);
    const std::map<Rank, Portion> outlines = good ? offer() : std::map<Rank, Portion>();
    std::vector<Bytes> letters(team_.members.size());
    Shipment post(context_, team_);
    SF_TRY(exchange(post, outlines, letters));
    Status ready = post.check();
    if (!good && ready.ok()) ready = prepare(letters);

    context_.reach(wire::Point::repair, step);
    SF_TRY(arrays_.run(ready));
    return good ? Status() : adopt_all(arrays_, team_, state_);
  }

 private:
  [[nodiscard]] bool is_source(Rank rank) const {
    return std::ranges::binary_search(sources_, rank);
  }

  /// Calls `visit(source, stretch)` for all bytes of the arrays. Small sets take turns.
  static void share_out(std::span<const Array> arrays, std::span<const Rank> sources,
                        std::size_t set, const auto& visit) {
    std::size_t total = 0;
    for (const Array& array : arrays) total += array.bytes.size();
    const std::size_t share = ((total / sources.size() / kLeastShare) + 1) * kLeastShare;
    std::size_t done = 0;
    for (const Array& array : arrays) {
      for (std::span<std::byte> rest = array.bytes; !rest.empty();) {
        const auto stretch = rest.first(std::min(rest.size(), share - (done % share)));
        visit(sources[(set + (done / share)) % sources.size()], stretch);
        done += stretch.size();
        rest = rest.subspan(stretch.size());
      }
    }
  }

  /// Adds this source's shares to the shipment, and returns what it describes, by receiver.
  std::map<Rank, Portion> offer() {
    std::map<Rank, Portion> outlines;
    for (std::size_t set = 0; set < team_.sets.size(); ++set) {
      std::vector<Rank> receivers = holders_of(team_, set);
      const std::vector<Rank> sources = recovery::only(receivers, sources_);
      std::erase_if(receivers, [&](Rank rank) { return is_source(rank); });
      if (receivers.empty()) continue;

      const Replica replica = state_.lend(set);
      share_out(replica.arrays, sources, set, [&](Rank source, std::span<std::byte> stretch) {
        if (source != team_.self) return;
        for (const Rank receiver : receivers) arrays_.send(receiver, stretch);
      });
      if (sources.front() != team_.self) continue;
      Part part;
      part.description = replica.description;
      part.labels = labels_of(replica.arrays);
      for (const Rank receiver : receivers) outlines[receiver].parts.push_back(part);
    }
    return outlines;
  }

  /// Fills `letters`, by member, with the encoded outlines for this rank.
  Status exchange(Shipment& post, const std::map<Rank, Portion>& outlines,
                  std::vector<Bytes>& letters) const {
    std::vector<Bytes> encoded;
    std::vector<std::uint64_t> sizes;
    for (const Rank member : team_.members) {
      const auto outline = outlines.find(member);
      encoded.push_back(outline == outlines.end() ? Bytes() : wire::encode(outline->second));
      sizes.push_back(encoded.back().size());
    }
    const Result<std::vector<std::uint64_t>> coming = post.trade(sizes);
    SF_TRY(coming);
    for (std::size_t place = 0; place < letters.size(); ++place) {
      letters[place].resize(coming.value()[place]);
      post.send(team_.members[place], encoded[place]);
      post.receive(team_.members[place], letters[place]);
    }
    return post.run();
  }

  /// Makes room for all sets, and adds it to the shipment.
  Status prepare(std::span<const Bytes> letters) {
    std::map<Rank, std::vector<Part>> outlines;  // Each with its next part last.
    for (std::size_t place = 0; place < letters.size(); ++place) {
      if (letters[place].empty()) continue;
      Result<Portion> outline = wire::decode<Portion>(letters[place]);
      SF_TRY(outline);
      std::ranges::reverse(outlines[team_.members[place]] = std::move(outline.value().parts));
    }
    for (std::size_t set = 0; set < team_.sets.size(); ++set) {
      const std::vector<Rank> sources = recovery::only(holders_of(team_, set), sources_);
      if (sources.empty() || outlines[sources.front()].empty()) {
        return Error(ErrorKind::invalid_argument,
                     fmt::format("nobody has a good copy of its set \"{}\"", team_.names[set]));
      }
      std::vector<Part>& parts = outlines[sources.front()];
      const Result<std::vector<Array>> room = make_room(
          state_, set, parts.back().description, parts.back().labels, "the other ranks' state");
      SF_TRY(room);
      parts.pop_back();
      share_out(room.value(), sources, set, [&](Rank source, std::span<std::byte> stretch) {
        arrays_.receive(source, stretch);
      });
    }
    return {};
  }

  Context& context_;
  const Team& team_;
  State& state_;
  std::vector<Rank> sources_;
  Shipment arrays_;
};

/// An array of this rank's portion, and its place in the state.
struct Kept {
  std::span<const std::byte> from;
  std::byte* to = nullptr;
};

Status plan_assembly(const Team& team, const Portion& portion, State& state, Shipment& shipment,
                     std::vector<Kept>& kept) {
  if (!std::ranges::equal(portion.parts, team.names, {}, &Part::set))
    return Error(ErrorKind::invalid_argument, "the snapshot has other sets than this rank");
  for (std::size_t set = 0; set < team.sets.size(); ++set) {
    const Part& part = portion.parts[set];
    const Result<std::vector<Array>> room =
        make_room(state, set, part.description, part.labels, "the snapshot");
    SF_TRY(room);
    std::vector<Rank> others = holders_of(team, set);
    std::erase(others, team.self);
    for (std::size_t array = 0; array < part.labels.size(); ++array) {
      const Rank keeper = part.keepers[array];
      const std::span<std::byte> place = room.value()[array].bytes;
      if (keeper == team.self) {
        kept.push_back({part.data[array], place.data()});
        for (const Rank other : others) shipment.send(other, part.data[array]);
      } else if (std::ranges::binary_search(team.members, keeper)) {
        shipment.receive(keeper, place);
      } else {
        return Error(ErrorKind::invalid_argument,
                     fmt::format("the array \"{}\" is in the snapshot of rank {}, which is absent",
                                 part.labels[array].name, number(keeper)));
      }
    }
  }
  return {};
}

}  // namespace

Status transfer(Context& context, const Team& team, std::span<const Rank> sources, Step step,
                State& state) {
  if (sources.size() < team.members.size())
    return Transfer(context, team, sources, state).run(step);
  context.reach(wire::Point::repair, step);
  return {};
}

Status assemble(Context& context, const Team& team, const Portion& portion, Step step,
                State& state) {
  Shipment shipment(context, team);
  std::vector<Kept> kept;
  const Status ready = plan_assembly(team, portion, state, shipment, kept);
  context.reach(wire::Point::repair, step);
  SF_TRY(shipment.run(ready));
  for (const auto& [from, to] : kept) {
    if (to == from.data()) continue;  // The portion was lent by the state.
    kernels::copy(
        to, from.data(), from.size(),
        from.size() >= kStreamingFrom ? kernels::Store::streaming : kernels::Store::cached);
  }
  return adopt_all(shipment, team, state);
}

}  // namespace standfast::state
