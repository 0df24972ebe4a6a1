#include "rank/counted_state.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"
#include "rank/meter.hpp"

namespace standfast::rank {
namespace {

/// A counter's serial number, value and errors; or a window's key, a source and immediate data.
using Entry = std::array<std::uint64_t, 3>;

/// Follows the entries of one kind.
struct Trailer {
  std::uint64_t entries = 0;
  std::uint64_t mark = 0;
};

constexpr std::uint64_t kCounters = 0x31'53'52'54'4E'43'46'53;  // "SFCNTRS1"
constexpr std::uint64_t kNotices = 0x31'53'45'54'4F'4E'46'53;   // "SFNOTES1"

void append(Bytes& bytes, std::span<const Entry> entries, std::uint64_t mark) {
  if (entries.empty()) return;
  const Trailer trailer{entries.size(), mark};
  for (const std::span<const std::byte> more :
       {std::as_bytes(entries), std::as_bytes(std::span(&trailer, 1))})
    bytes.insert(bytes.end(), more.begin(), more.end());
}

/// Takes off what `append` has added, if it has.
std::vector<Entry> detach(std::span<const std::byte>& bytes, std::uint64_t mark) {
  Trailer trailer;
  if (bytes.size() < sizeof trailer) return {};
  std::memcpy(&trailer, bytes.last(sizeof trailer).data(), sizeof trailer);
  const auto rest = bytes.first(bytes.size() - sizeof trailer);
  if (trailer.mark != mark || trailer.entries > rest.size() / sizeof(Entry)) return {};
  std::vector<Entry> entries(trailer.entries);
  const auto room = std::as_writable_bytes(std::span(entries));
  copy_bytes(rest.last(room.size()), room.data());
  bytes = rest.first(rest.size() - room.size());
  return entries;
}

}  // namespace

void CountedState::enrol_counters() {
  if (!std::exchange(enrolled_, true)) counters_ = Meter::enrolled();
}

Bytes CountedState::save_own() {
  Bytes saved = inner_.save_own();
  std::vector<Entry> entries;
  entries.reserve(counters_.size());
  for (const auto& [serial, counter] : counters_) {
    const auto [value, errors] = counter->read();
    entries.push_back({serial, value, errors});
  }
  append(saved, entries, kCounters);

  entries.clear();
  for (const auto& [key, window] : windows_.lasting()) {
    for (const Notice& notice : window->untaken())
      entries.push_back({key, static_cast<std::uint64_t>(notice.source), notice.immediate});
  }
  append(saved, entries, kNotices);
  return saved;
}

Status CountedState::load_own(std::span<const std::byte> saved) {
  std::map<std::uint64_t, std::deque<Notice>> notices;
  for (const auto& [key, source, immediate] : detach(saved, kNotices))
    notices[key].push_back({static_cast<int>(source), immediate});
  for (const auto& [key, window] : windows_.lasting()) window->restore(std::move(notices[key]));

  for (const auto& [serial, value, errors] : detach(saved, kCounters)) {
    if (const auto found = counters_.find(serial); found != counters_.end())
      found->second->set({value, errors});
  }
  return inner_.load_own(saved);
}

}  // namespace standfast::rank
