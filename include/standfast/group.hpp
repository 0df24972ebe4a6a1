// A group of ranks: its collectives, its messages, and the groups that are made from it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/collectives.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"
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
  Persistent prepare(const Call& call) const { return {membership_, call}; }

  // Messages are bytes. Those from one rank to another are matched in the order of sending. A
  // message that is longer than the buffer is an error of the receive, and is used up. A timeout
  // withdraws the call, and leaves the group whole.

  /// Returns when `data` is free: at once if it is small, unless the receiver is far behind.
  Status send(Input data, int to, std::uint64_t tag = 0, std::optional<Seconds> timeout = {}) const;
  Result<Envelope> recv(Output data, const Match& match, std::optional<Seconds> timeout = {}) const;
  Work start_send(Input data, int to, std::uint64_t tag = 0,
                  std::optional<Seconds> timeout = {}) const;
  Work start_recv(Output data, const Match& match, std::optional<Seconds> timeout = {}) const;
  /// Waits for a message that `recv` would take, and leaves it there.
  Result<Envelope> probe(const Match& match, std::optional<Seconds> timeout = {}) const;
  /// The same without waiting.
  Result<std::optional<Envelope>> try_probe(const Match& match) const;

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
  friend class Collectives<Group, Status>;
  explicit Group(std::shared_ptr<rank::Membership> membership)
      : membership_(std::move(membership)) {}
  Status issue(const Call& call) const { return run(call); }

  std::shared_ptr<rank::Membership> membership_;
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
