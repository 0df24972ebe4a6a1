// The key-value exchange: each rank publishes under its own name, and any rank reads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"
#include "standfast/value.hpp"

namespace standfast {

namespace rank {
class Runtime;
class Errand;
}  // namespace rank

/// Names ranks. A namespace is one of the job's programs, numbered from 0.
struct Who {
  /// A world rank.
  Who(int world_rank) : rank(world_rank) {}
  /// A rank of a namespace, counted within it. Without one it is the wildcard: all of them.
  static Who in(int name_space, std::optional<int> rank_within = {}) {
    Who who(0);
    who.space = name_space;
    who.rank = rank_within;
    return who;
  }

  std::optional<int> space;
  std::optional<int> rank;
};

/// The job keys of the whole job, or of one namespace. Ranks are world ranks, in ascending order.
struct Extent {
  std::vector<int> ranks;
  std::vector<int> local_peers;  ///< Those on the caller's host, the caller included.
  int hosts = 0;                 ///< That hold any of them.
  int spaces = 0;

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  [[nodiscard]] int local_size() const { return static_cast<int>(local_peers.size()); }
};

/// The job keys of one rank.
struct Location {
  int rank = 0;  ///< In the world.
  int space = 0;
  int space_rank = 0;
  int local_rank = 0;
  int host_index = 0;  ///< Tells apart hosts that have one name.
  std::string host;
};

struct FenceOptions {
  std::vector<Who> ranks{};  ///< In any order, the caller among them. None means the whole job.
  bool collect = false;      ///< Bring the members' values to this host, so that gets are local.
  std::optional<Seconds> timeout{};
};

/// A fence in flight. Dropping it does not withdraw the rank from the fence.
class STANDFAST_API [[nodiscard]] PendingFence {
 public:
  /// Whether `wait` would return at once.
  [[nodiscard]] bool test() const;
  /// The outcome. Any thread may ask, any number of times.
  Status wait() const;

 private:
  friend class Store;
  explicit PendingFence(std::shared_ptr<rank::Errand> errand) : errand_(std::move(errand)) {}

  std::shared_ptr<rank::Errand> errand_;
};

/// A get in flight. Dropping its last copy withdraws it.
class STANDFAST_API [[nodiscard]] PendingGet {
 public:
  [[nodiscard]] bool test() const;
  Result<Value> wait() const;

 private:
  friend class Store;
  explicit PendingGet(std::shared_ptr<rank::Errand> errand) : errand_(std::move(errand)) {}

  std::shared_ptr<rank::Errand> errand_;
};

/// Any thread may call. A call without a timeout has the job's.
class STANDFAST_API Store {
 public:
  /// Only this rank sees the value until the next commit. It replaces the key's value and scope.
  Status put(std::string_view key, const Value& value, KeyScope scope = KeyScope::global);
  /// Publishes all that was put, at once. On return it outlives this process.
  Status commit();

  /// Waits for all members. After it, a get sees all that a member committed before it arrived.
  /// Fences over one set of ranks are matched in order, and each has one outcome for all.
  Status fence(const FenceOptions& options = {}) { return start_fence(options).wait(); }
  PendingFence start_fence(const FenceOptions& options = {});

  /// Waits for `owner` to commit the key. Fails with `not_found` at the deadline, and at once if
  /// the key's scope leaves the caller out.
  Result<Value> get(Who owner, std::string_view key, std::optional<Seconds> timeout = {}) {
    return start_get(owner, key, timeout).wait();
  }
  PendingGet start_get(Who owner, std::string_view key, std::optional<Seconds> timeout = {});

  /// Job keys are known from the start, and follow repairs.
  Result<Extent> extent(std::optional<int> space = {}) const;
  Result<Location> locate(Who who) const;

 private:
  friend class Job;
  explicit Store(std::shared_ptr<rank::Runtime> runtime);

  std::shared_ptr<rank::Runtime> runtime_;
};

}  // namespace standfast
