// What the store's parts say to each other.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "standfast/value.hpp"
#include "wire/messages.hpp"

namespace standfast::store {

/// Counts the commits of one holder of a rank, from 1.
enum class Edition : std::uint64_t {};

/// One attempt at a rank's request. A host uses each only once.
struct Ticket {
  Rank rank{};
  std::uint64_t id = 0;
  std::uint64_t attempt = 0;
  SF_FIELDS(rank, id, attempt)

  auto operator<=>(const Ticket&) const = default;
};

/// A value's bytes, which never change, and which its copies share.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes) : bytes_(std::make_shared<std::string>(std::move(bytes))) {}

  [[nodiscard]] std::string_view view() const { return bytes_ ? *bytes_ : std::string_view(); }
  [[nodiscard]] std::size_t size() const { return view().size(); }

 private:
  std::shared_ptr<std::string> bytes_;

 public:
  SF_FIELDS(bytes_)
};

struct Item {
  KeyScope scope = KeyScope::global;
  Value::Form form = Value::Form::bytes;
  DataType type = DataType::byte;
  Blob data{};
  Edition edition{};  ///< Of the commit that published it.
  SF_FIELDS(scope, form, type, data, edition)
};

using Items = std::map<std::string, Item>;

// ---- Between a rank and its agent, in a wire::Parcel ----

struct Commit {
  Items items;
  SF_FIELDS(items)
};

struct Fence {
  std::vector<Rank> members;  ///< Ascending.
  bool collect = false;
  Duration timeout{};
  SF_FIELDS(members, collect, timeout)
};

struct Get {
  Rank owner{};
  std::string key;
  SF_FIELDS(owner, key)
};

/// The request with the same id needs no answer any more.
struct Forget {
  SF_FIELDS()
};

struct Request {
  std::uint64_t id = 0;
  std::variant<Commit, Fence, Get, Forget> body;
  bool replaying = false;  ///< The rank is a replacement that has not reached its loop.
  SF_FIELDS(id, body, replaying)
};

struct Answer {
  std::uint64_t id = 0;
  std::optional<Item> item{};
  std::optional<wire::Failure> failure{};
  /// It is the outcome only if no other comes by the deadline, which the rank watches.
  bool provisional = false;
  SF_FIELDS(id, item, failure, provisional)
};

// ---- From a host to the fences, in the agreed order ----

struct Arrival {
  Rank rank{};
  Ticket ticket{};
  std::vector<Rank> members;
  Duration timeout{};
  Edition edition{};  ///< The rank's last.
  bool replaying = false;
  SF_FIELDS(rank, ticket, members, timeout, edition, replaying)
};

// ---- From the fences to every host ----

/// The state of one rank.
struct Seat {
  HostId host{};
  Tenure tenure{};
  std::optional<wire::Failure> loss{};
  bool clean = false;      ///< The loss is that it left.
  bool host_lost = false;  ///< And its values with it.
  bool fresh = false;      ///< The holder is a replacement, and the repair is not installed.
  bool absent = false;     ///< The job has shrunk, so no replacement is on its way.
  SF_FIELDS(host, tenure, loss, clean, host_lost, fresh, absent)
};

struct Seated {
  Rank rank{};
  Seat seat;
};

struct Guest {
  Rank rank{};
  Ticket ticket{};
  Edition edition{};
  SF_FIELDS(rank, ticket, edition)
};

/// A fence is over for these members.
struct Decision {
  std::vector<Guest> guests;
  std::optional<wire::Failure> failure;
};

/// With a cause, a step is vetoed. Without one, that is over.
struct Veto {
  std::optional<wire::Failure> cause;
};

using News = std::variant<Seated, Decision, Veto>;

// ---- From host to host ----

/// Asks for one key. Fetched says at once whether it is there, and comes again when it is.
struct Fetch {
  Ticket ticket{};
  Rank owner{};
  Tenure tenure{};
  std::string key;
  SF_FIELDS(ticket, owner, tenure, key)
};

struct Withdraw {
  Fetch fetch;
  SF_FIELDS(fetch)
};

struct Fetched {
  std::vector<Ticket> tickets;
  std::optional<Item> item;
  SF_FIELDS(tickets, item)
};

/// Asks for all that was committed after an edition.
struct Collect {
  Rank owner{};
  Tenure tenure{};
  Edition since{};
  SF_FIELDS(owner, tenure, since)
};

struct Collected {
  Rank owner{};
  Tenure tenure{};
  Edition edition{};
  Items items;
  SF_FIELDS(owner, tenure, edition, items)
};

using Note = std::variant<Fetch, Withdraw, Fetched, Collect, Collected>;

struct Letter {
  HostId to{};
  Note note;
};

}  // namespace standfast::store
