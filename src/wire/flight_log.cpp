#include "wire/flight_log.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace standfast::wire {
namespace {

std::string_view text_of(const FlightLog::Name& name) {
  return {name.begin(), std::ranges::find(name, '\0')};
}

}  // namespace

std::string FlightLog::Entry::text() const {
  if (is_message(kind)) {
    return name_message(kind, peer < 0 ? "any rank" : fmt::format("rank {}", peer), number,
                        text_of(group));
  }
  std::string words = fmt::format("{} #{}", name_of(kind), number);
  if (count > 0 && kind < Kind::open) words += fmt::format(" of {} {}", count, name_of(type));
  if (label[0] != '\0') words += fmt::format(" labelled \"{}\"", text_of(label));
  return words + fmt::format(" on group \"{}\"", text_of(group));
}

std::string name_message(Kind kind, std::string_view peer, std::uint64_t number,
                         std::string_view group) {
  if (kind == Kind::flush) return fmt::format("flush to {} on group \"{}\"", peer, group);
  const bool inward = kind == Kind::recv || kind == Kind::probe || kind == Kind::get;
  return fmt::format("{} {} {} {} {} on group \"{}\"", name_of(kind), inward ? "from" : "to", peer,
                     is_access(kind) ? "at offset" : "with tag", number, group);
}

std::vector<std::pair<FlightLog::Entry, FlightLog::Stage>> FlightLog::read() const {
  std::vector<std::pair<Entry, Stage>> entries;
  const std::uint64_t last = begun_.load(std::memory_order_acquire);
  for (std::uint64_t back = std::min<std::uint64_t>(last, kEntries); back > 0; --back) {
    const std::uint64_t ticket = last - back + 1;
    const Slot& slot = slots_[ticket % kEntries];
    const std::uint64_t held = slot.stamp.load(std::memory_order_acquire);
    std::array<std::uint64_t, kWords> words{};
    std::ranges::copy(slot.words, words.begin());
    // It may not be whole yet, or a running rank may have begun to write over it.
    if (held >> 2U != ticket || begun_.load(std::memory_order_acquire) >= ticket + kEntries)
      continue;
    entries.emplace_back(std::bit_cast<Entry>(words), static_cast<Stage>(held & 3U));
  }
  return entries;
}

std::string FlightLog::activity() const {
  const auto entries = read();
  if (entries.empty()) return "has not communicated yet";
  const auto pending =
      std::ranges::find(entries, Stage::pending, [](const auto& entry) { return entry.second; });
  if (pending != entries.end()) return "is in " + pending->first.text();
  return "is in its own code, after " + entries.back().first.text();
}

std::vector<std::string> FlightLog::history() const {
  std::vector<std::string> lines;
  for (const auto& [entry, stage] : read()) {
    lines.push_back(entry.text() + (stage == Stage::pending ? ": pending"
                                    : stage == Stage::done  ? ": done"
                                                            : ": failed"));
  }
  return lines;
}

}  // namespace standfast::wire
