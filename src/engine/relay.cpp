#include "engine/relay.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/bytes.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using transport::Baton;
using transport::Summary;

/// Adds what fits of `data` to the baton's, which `summary` describes.
void append(Baton& baton, Summary& summary, std::span<const std::byte> data) {
  const std::size_t bytes = std::min(data.size(), Baton::kDataBytes - summary.bytes);
  if (data.data() != baton.data.data())
    copy_bytes(data.first(bytes), baton.data.data() + summary.bytes);
  summary.bytes += static_cast<std::uint32_t>(bytes);
}

std::span<const std::byte> data_of(const Baton& baton) {
  return std::span(baton.data).first(std::min<std::size_t>(baton.summary.bytes, baton.data.size()));
}

void fill(Baton& baton, Summary summary, std::span<const std::byte> data) {
  summary.bytes = 0;
  append(baton, summary, data);
  baton.summary = summary;
}

}  // namespace

Relay::Relay(schedule::Place place, std::size_t radix, Sight sight, transport::Mirror& mirror)
    : place_(place),
      tree_(schedule::tree(place, radix)),
      sight_(std::move(sight)),
      mirror_(mirror),
      own_(sight_(place.rank)) {
  inputs_.reserve(radix);
}

void Relay::begin(Summary own, std::span<const std::byte> data) {
  ++pass_;
  level_ = 0;
  awaited_ = place_.rank;
  fill(up(place_.rank), own, data);
}

bool Relay::advance() {
  if (!awaited_) return false;
  const bool climbed = climb();
  if (level_ <= tree_.led.size()) return climbed;
  if (tree_.leader) {
    const Baton& result = sight_(*tree_.leader).down;
    awaited_ = tree_.leader;
    if (result.pass.read() != pass_) return climbed;
    fill(own_.down, result.summary, data_of(result));
  } else {
    if (!has_come(tree_.top)) return climbed;
    merge(tree_.top, own_.down);
  }
  // Those with the most below them first.
  for (const Team& team : std::views::reverse(tree_.led)) hand(own_.down, team);
  awaited_.reset();
  return true;
}

bool Relay::climb() {
  const std::size_t before = level_;
  for (; level_ < tree_.led.size() && has_come(tree_.led[level_]); ++level_)
    merge(tree_.led[level_], up(place_.rank));
  if (level_ == tree_.led.size()) {
    hand(up(place_.rank), tree_.leader ? std::span(&*tree_.leader, 1) : std::span(tree_.top));
    ++level_;
  }
  return level_ != before;
}

bool Relay::has_come(const Team& team) {
  const auto missing = std::ranges::find_if(
      team, [&](Rank rank) { return rank != place_.rank && up(rank).pass.read() != pass_; });
  if (missing != team.end()) awaited_ = *missing;
  return missing == team.end();
}

void Relay::merge(const Team& team, Baton& into) {
  const Summary own = up(place_.rank).summary;
  Summary all{own.signature};
  inputs_.clear();
  for (const Rank rank : team) {
    const Summary& theirs = up(rank).summary;
    all.agreed = all.agreed && theirs.agreed && theirs.signature == own.signature;
    all.balance += theirs.balance;
    all.longest = std::max(all.longest, theirs.longest);
    inputs_.push_back(up(rank).data.data());
  }
  if (all.agreed && !wire::reduces(own.signature.kind)) {
    for (const Rank rank : team) append(into, all, data_of(up(rank)));
  } else if (all.agreed && own.bytes > 0) {
    const bool partial_average = own.signature.op == Op::average && &into != &own_.down;
    kernels::reduce({.type = own.signature.type,
                     .op = partial_average ? Op::sum : own.signature.op,
                     .inputs = inputs_,
                     .count = own.signature.count,
                     .output = into.data.data(),
                     .ranks = place_.size});
    all.bytes = own.bytes;
  }
  into.summary = all;
}

void Relay::hand(Baton& baton, std::span<const Rank> readers) {
  const auto* first = reinterpret_cast<const std::byte*>(&baton.summary);
  static_assert(offsetof(Baton, data) == offsetof(Baton, summary) + sizeof(Summary));
  const std::span contents(first, sizeof(Summary) + baton.summary.bytes);
  baton.pass.write(pass_);
  for (const Rank reader : readers) {
    if (reader == place_.rank) continue;
    mirror_.wrote(contents, reader);
    mirror_.wrote(std::as_bytes(std::span(&baton.pass, 1)), reader);
  }
}

}  // namespace standfast::engine
