#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "store/depot.hpp"
#include "store/messages.hpp"
#include "store/shelf.hpp"

namespace standfast::store {

/// For a rank of this host.
struct Tell {
  Rank to{};
  Answer answer;
};

/// An Arrival is for the Fences of all hosts. Letters to one host must stay in order.
using Chore = std::variant<Tell, Arrival, Letter>;
using Chores = std::vector<Chore>;

/// One host's part of the store. It serves its ranks' requests, from its depot, from the copies
/// that fences have collected, or by asking the owner's host. It has no deadlines: ranks watch
/// them.
class Keeper {
 public:
  /// It knows no rank until it is given `Fences::recap`.
  explicit Keeper(HostId self) : self_(self), depot_(self) {}

  Chores hear(Rank rank, Request request);
  Chores hear(HostId from, Note note);
  Chores learn(const News& news);

 private:
  struct Owner {
    Seat seat{};
    Edition fenced{};    ///< Its last that a fence has passed. An older copy is a last resort.
    Edition promised{};  ///< The same, of fences with a member here. An older copy is of no use.
    Edition asked{};     ///< Collects that have been sent bring at least this one.
    Edition copied{};
    Shelf copy{};
  };

  struct Client {
    Rank rank{};
    std::uint64_t id = 0;
    bool replaying = false;
  };

  struct Reading {
    Client client;
    Get get;
    std::optional<HostId> asked{};
    Tenure tenure{};
  };

  struct Fencing {
    Client client;
    bool collect = false;
    std::optional<std::vector<Guest>> lacking{};  ///< Once it has passed: whose values are due.
  };

  void start_fence(const Client& client, Fence fence);
  void decide(const Decision& decision);
  void collect(const Guest& guest);
  void take_copy(Collected collected);
  void finish_collecting();

  void read(const Client& client, const Get& get);
  void take_item(Ticket ticket, const std::optional<Item>& item);
  void give(const Client& client, const Get& get, const Item& item);
  Reading withdraw(Ticket ticket);
  /// Ends the readings that are `chosen`, and returns them.
  std::vector<Reading> withdraw_all(const std::function<bool(const Reading&)>& chosen);
  void forget(const Client& client);

  void seat(const Seated& seated);
  void receive(HostId from, Note note);
  void send(HostId to, Note note);
  void tell(const Client& client, Answer answer);
  Chores finish();

  HostId self_;
  Depot depot_;
  std::map<Rank, Owner> owners_;
  std::optional<wire::Failure> veto_;
  std::uint64_t attempts_ = 0;
  std::map<Ticket, Reading> readings_;
  std::map<Ticket, Fencing> fencings_;
  Chores chores_;
};

}  // namespace standfast::store
