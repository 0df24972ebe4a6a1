#include <algorithm>
#include <string>
#include <tuple>

#include "base/bytes.hpp"
#include "standfast/state.hpp"

namespace standfast {

std::vector<Array>& Memory::arrays_of(const Replicas& set) {
  // Two that share a name and differ are both kept, for the loop to refuse.
  const auto is_same = [&](const Replicas& other) {
    return std::tie(set.name, set.count, set.shift, set.holders) ==
           std::tie(other.name, other.count, other.shift, other.holders);
  };
  const std::size_t index = std::ranges::find_if(sets_, is_same) - sets_.begin();
  if (index < sets_.size()) return arrays_[index];
  sets_.push_back(set);
  return arrays_.emplace_back();
}

Memory& Memory::add(const Replicas& set, std::string name, Output buffer) {
  std::vector<Array>& arrays = arrays_of(set);
  if (name.empty()) name = std::to_string(arrays.size());
  const DataType type = buffer.width == 0 ? buffer.type : DataType::byte;
  arrays.push_back({std::move(name),
                    type,
                    {buffer.bytes() / size_of(type)},
                    {static_cast<std::byte*>(buffer.data), buffer.bytes()}});
  return *this;
}

Memory& Memory::declare(const Replicas& set) {
  arrays_of(set);
  return *this;
}

Memory& Memory::clear() {
  sets_.clear();
  arrays_.clear();
  own_.clear();
  return *this;
}

Bytes Memory::save_own() {
  Bytes saved;
  for (const auto region : own_) saved.insert(saved.end(), region.begin(), region.end());
  return saved;
}

Status Memory::load_own(std::span<const std::byte> saved) {
  std::size_t room = 0;
  for (const auto region : own_) room += region.size();
  if (room != saved.size()) {
    return Error(ErrorKind::invalid_argument, "the per-rank state has " + std::to_string(room) +
                                                  " bytes, and had " +
                                                  std::to_string(saved.size()));
  }
  for (const auto region : own_) {
    copy_bytes(saved.first(region.size()), region.data());
    saved = saved.subspan(region.size());
  }
  return {};
}

}  // namespace standfast
