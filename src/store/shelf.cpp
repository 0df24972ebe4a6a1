#include "store/shelf.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/try.hpp"

namespace standfast::store {
namespace {

Status check_size(std::string_view what, std::size_t bytes, std::size_t limit) {
  if (bytes <= limit) return {};
  return Error(ErrorKind::invalid_argument,
               fmt::format("{} would take {} bytes, and the limit is {}", what, bytes, limit));
}

bool is_well_formed(const Item& item) {
  if (item.scope > KeyScope::remote || item.form > Value::Form::bytes) return false;
  if (item.form >= Value::Form::string) return item.type == DataType::byte;
  return item.type != DataType::byte && item.type != DataType::bfloat16 &&
         item.type <= DataType::float64 && item.data.size() == size_of(item.type);
}

}  // namespace

Status check_key(std::string_view key) {
  if (key.empty()) return Error(ErrorKind::invalid_argument, "the key is empty");
  return check_size("the key", key.size(), limits::kKeyBytes);
}

Status Shelf::merge(Items items) {
  std::size_t bytes = bytes_;
  for (const auto& [key, item] : items) {
    SF_TRY(check_key(key));
    SF_TRY(check_size("the value", item.data.size(), limits::kValueBytes));
    if (!is_well_formed(item))
      return Error(ErrorKind::invalid_argument, "the store has no such type or scope");
    const Item* old = find(key);
    bytes += item.data.size();
    bytes = old != nullptr ? bytes - old->data.size() : bytes + key.size() + kItemBytes;
  }
  SF_TRY(check_size("this rank's keys and values", bytes, kShelfBytes));
  for (auto& [key, item] : items) items_[key] = std::move(item);
  bytes_ = bytes;
  return {};
}

const Item* Shelf::find(const std::string& key) const {
  const auto found = items_.find(key);
  return found == items_.end() ? nullptr : &found->second;
}

}  // namespace standfast::store
