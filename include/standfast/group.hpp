// A group of ranks: its collectives, messages and windows, and the groups that are made from it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/collectives.hpp"
#include "standfast/counter.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/window.hpp"
#include "standfast/work.hpp"

namespace standfast {

/// Which messages a receive or a probe takes.
struct Match {
  std::optional<int> source{};  ///< Any rank, if there is none.
  std::uint64_t tag = 0;
  std::uint64_t ignore = 0;  ///< The bits of the tag that need not match.
};

inline constexpr std::uint64_t kAnyTag = ~std::uint64_t{0};  // For `Match::ignore`.

template <typename Return>
class Deferred;

/// All members call the same collectives in the same order, and they complete in that order. A
/// failed one leaves its output unspecified, and a separate input as it was. Any thread may call,
/// and different groups never wait for each other.
///
/// Copies are the same group. When the last copy and its last Work are gone this rank has left it,
/// and what still needs this rank fails on the others.
class STANDFAST_API Group : public Collectives<Group, Status> {
 public:
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// The members' world ranks, by their rank in this group. Errors name world ranks.
  [[nodiscard]] std::vector<int> world_ranks() const;
  [[nodiscard]] std::string name() const;

  /// The collectives that do not block: `group.async().allreduce(...)` returns a Work.
  [[nodiscard]] Deferred<Work> async() const;
  /// `group.persistent().allreduce(...)` returns a Persistent.
  [[nodiscard]] Deferred<Persistent> persistent() const;

  Status run(const Call& call) const;
  Work start(const Call& call) const;
  Persistent prepare(const Call& call) const { return {membership_, ties_, call}; }

  // Messages are bytes. Those from one rank to another are matched in the order of sending. A
  // message that is longer than the buffer is an error of the receive, and is used up. A timeout
  // withdraws the call, and leaves the group whole.

  /// Returns when `data` is free: at once if it is small, unless the receiver is far behind.
  Status send(Input data, int to, std::uint64_t tag = 0, std::optional<Seconds> timeout = {}) const;
  Result<Envelope> recv(Output data, const Match& match, std::optional<Seconds> timeout = {}) const;
  /// A send of at most kInjectBytes.
  Status inject(Input data, int to, std::uint64_t tag = 0) const;
  Work start_send(Input data, int to, std::uint64_t tag = 0,
                  std::optional<Seconds> timeout = {}) const;
  Work start_recv(Output data, const Match& match, std::optional<Seconds> timeout = {}) const;
  /// Waits for a message that `recv` would take, and leaves it there.
  Result<Envelope> probe(const Match& match, std::optional<Seconds> timeout = {}) const;
  /// The same without waiting.
  Result<std::optional<Envelope>> try_probe(const Match& match) const;

  /// Collective. Opens `memory` to the members until the window is closed or its last copy is gone.
  /// All pass the same type of element, and any number of them. `counter` counts each put and
  /// accumulate once all of it has landed here. A `refusal` is as in Call.
  Result<Window> window(Output memory, const std::optional<Counter>& counter = {},
                        const Options& options = {}, std::string_view refusal = {}) const;

  /// A copy of the group whose operations are counted. It shares the group's context.
  [[nodiscard]] Group endpoint(const Counters& counters) const;
  /// A copy of the group whose operations start once the counter has reached the threshold, and
  /// read their input only then. A collective takes its place in the order when it is called.
  [[nodiscard]] Group when(const Counter& counter, std::uint64_t threshold) const;
  /// The same members, with lanes, a lock and an order of their own, so that threads do not wait
  /// for each other. It reaches this group's windows. All call it, in one order, and it waits for
  /// none.
  Result<Group> context() const;

  /// `handler` is called once for each member that has died or frozen, or does so later, on a
  /// thread of the library's. It replaces the one before. An exception from it becomes a warning.
  Status on_failure(std::function<void(const Error&)> handler) const;

  /// The group of these ranks of this group, numbered in the order given. Its members call it, and
  /// only they, with the same list and name. It waits for none of them, and works on a broken
  /// group.
  Result<Group> subgroup(std::span<const int> ranks, std::string_view name = {}) const;
  /// Collective. Ranks of one color form a group, in the order of `key` and then of rank. A rank
  /// with no color gets none. A `refusal` is as in Call.
  Result<std::optional<Group>> split(std::optional<std::int64_t> color, std::int64_t key = 0,
                                     const Options& options = {},
                                     std::string_view refusal = {}) const;
  /// A whole group of the members that have not died or left, renumbered in order, and the same on
  /// all of them. All of them call it. A rank that was only late stays in.
  Result<Group> shrink() const;
  /// Collective. The bitwise and of the survivors' flags, the same on each, even if the group is
  /// broken or breaks meanwhile. A `refusal` is as in Call.
  Result<std::uint64_t> agree(std::uint64_t flags, const Options& options = {},
                              std::string_view refusal = {}) const;
  /// Breaks the group on all members, who get `aborted` with the reason. It returns at once.
  void abort(std::string_view reason = {}) const;

 private:
  friend class Job;
  friend class Window;
  friend class Collectives<Group, Status>;
  explicit Group(std::shared_ptr<rank::Membership> membership,
                 std::shared_ptr<const engine::Ties> ties = nullptr)
      : membership_(std::move(membership)), ties_(std::move(ties)) {}
  Status issue(const Call& call) const { return run(call); }

  std::shared_ptr<rank::Membership> membership_;
  std::shared_ptr<const engine::Ties>
      ties_;  ///< Null if it neither counts nor waits for a counter.
};

template <typename Return>
class Deferred : public Collectives<Deferred<Return>, Return> {
 public:
  explicit Deferred(const Group& group) : group_(group) {}

  Return issue(const Call& call) const {
    if constexpr (std::same_as<Return, Work>) {
      return group_.start(call);
    } else {
      return group_.prepare(call);
    }
  }

 private:
  Group group_;
};

inline Deferred<Work> Group::async() const { return Deferred<Work>(*this); }
inline Deferred<Persistent> Group::persistent() const { return Deferred<Persistent>(*this); }

}  // namespace standfast
