#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "wire/messages.hpp"

namespace standfast::store {

// A joining host gets the whole table in one frame. A change that would pass this is refused.
inline constexpr std::uint64_t kTableBytes = 256 * limits::kMiB;

struct Reply {
  Rank to{};
  wire::Answer answer;
};

/// The job's flat table of keys, with the gets that wait on it.
class Table {
 public:
  /// The answers that are now due, to this query and to gets that it satisfies.
  std::vector<Reply> serve(Rank client, const wire::Query& query);

  /// Fails every get that waits, until `allow_waits`: the key's writer may be gone for good.
  std::vector<Reply> fail_waits(const wire::Failure& cause);
  void allow_waits() { broken_.reset(); }

  /// Drops the gets of a process that is gone.
  void forget(Rank client);

  SF_FIELDS(values_, bytes_, waits_, broken_)

 private:
  struct Wait {
    Rank client{};
    std::uint64_t id = 0;
    std::string key;
    SF_FIELDS(client, id, key)
  };

  wire::Answer apply(const wire::Query& query);
  void put(const std::string& key, std::string value, wire::Answer& answer);
  void add(const wire::Query& query, wire::Answer& answer);
  void answer_waits(std::vector<Reply>& replies);

  std::map<std::string, std::string> values_;
  std::uint64_t bytes_ = 0;  ///< Of `values_`, as `kTableBytes` counts them.
  std::vector<Wait> waits_;
  std::optional<wire::Failure> broken_;
};

}  // namespace standfast::store
