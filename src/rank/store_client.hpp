#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "rank/link.hpp"
#include "store/messages.hpp"
#include "store/shelf.hpp"

namespace standfast::rank {

// Fences and gets of one rank that await an answer. One more is an invalid argument.
inline constexpr std::size_t kStoreRequests = 4096;

/// A rank's side of the store: what it has put, and its requests to the agent. Any thread may call.
class StoreClient {
 public:
  /// How a request ends when no final answer comes. Both times count from its start.
  struct Deadlines {
    Duration provisional = kForever;  ///< From then on a provisional answer stands.
    Duration silence = kForever;      ///< With no answer at all, it fails with `timeout`.
  };

  /// A request's state, which `mutex_` guards.
  struct Call {
    std::uint64_t id = 0;
    Deadlines deadlines{};
    Duration spent{};
    Duration reading{};  ///< Of the monotonic clock, when `spent` was last brought up to date.
    std::optional<store::Answer> answer{};
  };

  StoreClient(Link& link, wire::Layout layout, std::function<bool()> interrupted);

  [[nodiscard]] std::shared_ptr<const wire::Layout> layout() const;

  Status put(const std::string& key, store::Item item);
  /// What this rank has put, committed or not.
  std::optional<store::Item> own(const std::string& key);
  Result<std::shared_ptr<Call>> start_commit();

  Result<std::shared_ptr<Call>> start(store::Request request, Deadlines deadlines);
  bool test(Call& call);
  /// An error is of the wait, and leaves the call in flight.
  Result<store::Answer> wait(Call& call);
  /// Nobody will ask for the call's answer.
  void drop(const Call& call);

  /// From the link's thread, which shows it every message. Returns whether it was the store's.
  bool receive(const wire::ToRank& message);
  /// Fails every request, now or later.
  void close(const Error& cause);

 private:
  /// Whether the call is over. Of the time since the last look, at most `longest_gap` counts.
  bool look(Call& call, Duration longest_gap);

  Link& link_;
  const std::function<bool()> interrupted_;

  std::mutex putting_;  ///< Guards the next two, and keeps commits in order. Taken first.
  store::Shelf shelf_;
  std::set<std::string> uncommitted_;

  mutable std::mutex mutex_;
  std::condition_variable news_;
  std::shared_ptr<const wire::Layout> layout_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Call>> calls_;  ///< That the agent may yet answer.
  std::optional<Error> closed_;
};

}  // namespace standfast::rank
