#include "rank/counted_state.hpp"

#include <cstring>
#include <utility>

#include "rank/meter.hpp"

namespace standfast::rank {
namespace {

struct Entry {
  std::uint64_t serial = 0;
  engine::Tally::Reading reading;
};

/// After the entries.
struct Trailer {
  static constexpr std::uint64_t kMark = 0x31'53'52'54'4E'43'46'53;  // "SFCNTRS1"

  std::uint64_t entries = 0;
  std::uint64_t mark = kMark;
};

template <typename Record>
void append(Bytes& bytes, const Record& record) {
  const auto more = std::as_bytes(std::span(&record, 1));
  bytes.insert(bytes.end(), more.begin(), more.end());
}

template <typename Record>
Record last_of(std::span<const std::byte> bytes) {
  Record record;
  std::memcpy(&record, bytes.last(sizeof record).data(), sizeof record);
  return record;
}

}  // namespace

void CountedState::enrol_counters() {
  if (!std::exchange(enrolled_, true)) counters_ = Meter::enrolled();
}

Bytes CountedState::save_own() {
  Bytes saved = inner_.save_own();
  if (counters_.empty()) return saved;
  for (const auto& [serial, counter] : counters_) append(saved, Entry{serial, counter->read()});
  append(saved, Trailer{counters_.size()});
  return saved;
}

Status CountedState::load_own(std::span<const std::byte> saved) {
  const Trailer trailer = saved.size() >= sizeof(Trailer) ? last_of<Trailer>(saved) : Trailer{0, 0};
  if (trailer.mark == Trailer::kMark &&
      trailer.entries <= (saved.size() - sizeof trailer) / sizeof(Entry)) {
    saved = saved.first(saved.size() - sizeof trailer);
    for (std::uint64_t left = trailer.entries; left > 0; --left) {
      const auto entry = last_of<Entry>(saved);
      saved = saved.first(saved.size() - sizeof entry);
      if (const auto found = counters_.find(entry.serial); found != counters_.end())
        found->second->set(entry.reading);
    }
  }
  return inner_.load_own(saved);
}

}  // namespace standfast::rank
