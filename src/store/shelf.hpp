#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "store/messages.hpp"

namespace standfast::store {

// One rank's keys and values, which so fit one message. A put beyond it is an invalid argument.
inline constexpr std::size_t kShelfBytes = limits::kMessageBytes / 2;
inline constexpr std::size_t kItemBytes = 32;  // What each key counts for, on top of its bytes.

Status check_key(std::string_view key);

/// The values of one holder of a rank, or a copy of them.
class Shelf {
 public:
  /// Takes all the items, or none if one is malformed or a limit would be passed.
  Status merge(Items items);

  /// Null if there is no such key.
  [[nodiscard]] const Item* find(const std::string& key) const;
  [[nodiscard]] const Items& items() const { return items_; }

 private:
  Items items_;
  std::size_t bytes_ = 0;
};

}  // namespace standfast::store
