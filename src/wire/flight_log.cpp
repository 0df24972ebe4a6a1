#include "wire/flight_log.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace standfast::wire {
namespace {

std::string_view text_of(const FlightLog::Name& name) {
  return {name.begin(), std::ranges::find(name, '\0')};
}

std::string describe(const FlightLog::Entry& entry) {
  if (is_message(entry.kind)) {
    return name_message(entry.kind,
                        entry.peer < 0 ? "any rank" : fmt::format("rank {}", entry.peer),
                        entry.number, text_of(entry.group));
  }
  std::string text = fmt::format("{} #{}", name_of(entry.kind), entry.number);
  if (entry.count > 0 && entry.kind < Kind::open)
    text += fmt::format(" of {} {}", entry.count, name_of(entry.type));
  if (entry.label[0] != '\0') text += fmt::format(" labelled \"{}\"", text_of(entry.label));
  return text + fmt::format(" on group \"{}\"", text_of(entry.group));
}

}  // namespace

std::string name_message(Kind kind, std::string_view peer, std::uint64_t number,
                         std::string_view group) {
  if (kind == Kind::flush) return fmt::format("flush to {} on group \"{}\"", peer, group);
  const bool inward = kind == Kind::recv || kind == Kind::probe || kind == Kind::get;
  return fmt::format("{} {} {} {} {} on group \"{}\"", name_of(kind), inward ? "from" : "to", peer,
                     is_access(kind) ? "at offset" : "with tag", number, group);
}

std::vector<std::pair<std::string, FlightLog::Stage>> FlightLog::read() const {
  std::vector<std::pair<std::string, Stage>> entries;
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
    entries.emplace_back(describe(std::bit_cast<Entry>(words)), static_cast<Stage>(held & 3U));
  }
  return entries;
}

std::string FlightLog::activity() const {
  const auto entries = read();
  if (entries.empty()) return "has not communicated yet";
  const auto pending =
      std::ranges::find(entries, Stage::pending, [](const auto& entry) { return entry.second; });
  if (pending != entries.end()) return "is in " + pending->first;
  return "is in its own code, after " + entries.back().first;
}

std::vector<std::string> FlightLog::history() const {
  std::vector<std::string> lines;
  for (const auto& [text, stage] : read()) {
    lines.push_back(text + (stage == Stage::pending ? ": pending"
                            : stage == Stage::done  ? ": done"
                                                    : ": failed"));
  }
  return lines;
}

}  // namespace standfast::wire
