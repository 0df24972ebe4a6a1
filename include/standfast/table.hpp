// A flat table of keys that the agent holds, so that it outlives any rank.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"

namespace standfast {

namespace rank {
class Runtime;
}

/// It has the operations of PyTorch's c10d store, which it backs. Values are any bytes. Any thread
/// may call.
class STANDFAST_API Table {
 public:
  Status set(std::string_view key, std::string_view value);
  Status append(std::string_view key, std::string_view value);
  /// Waits for the key. Fails at the deadline, or when a rank is lost for good.
  Result<std::string> get(std::string_view key, std::optional<Seconds> timeout = {});
  /// Adds to the decimal number at `key`, 0 if there is none, and returns the sum.
  Result<std::int64_t> add(std::string_view key, std::int64_t amount);
  /// Sets `desired` if the value is `expected`, or if there is none and `expected` is empty.
  /// Returns the value afterwards, or `expected` if there still is none.
  Result<std::string> compare_set(std::string_view key, std::string_view expected,
                                  std::string_view desired);
  Result<bool> contains(std::string_view key);
  /// Whether the key was there.
  Result<bool> erase(std::string_view key);
  Result<std::int64_t> size();

 private:
  friend class Job;
  explicit Table(std::shared_ptr<rank::Runtime> runtime);

  std::shared_ptr<rank::Runtime> runtime_;
};

}  // namespace standfast
