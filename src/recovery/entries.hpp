// What hosts put in the ledger, and what it has them do.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "membership/applicant.hpp"
#include "recovery/events.hpp"
#include "recovery/roster.hpp"
#include "store/messages.hpp"

namespace standfast::recovery {

namespace entry {

/// One holder of a rank. What is said of one that has been removed is ignored, but for its exit.
struct Who {
  Rank rank{};
  Tenure tenure{};
  SF_FIELDS(rank, tenure)
};

struct Started {
  Who who;
  int pid = 0;
  SF_FIELDS(who, pid)
};

/// The process has said hello, and its vault is on its host.
struct Joined {
  Who who;
  int pid = 0;
  SF_FIELDS(who, pid)
};

struct Said {
  Who who;
  wire::FromRank message;
  SF_FIELDS(who, message)
};

/// A holder has reached a fence of the store.
struct Fenced {
  Tenure tenure{};
  store::Arrival arrival;
  SF_FIELDS(tenure, arrival)
};

struct Lost {
  Who who;
  membership::Fault fault;
  SF_FIELDS(who, fault)
};

struct Exited {
  Who who;
  int pid = 0;
  int status = 0;
  SF_FIELDS(who, pid, status)
};

/// Answers Inquire.
struct Account {
  Who who;
  std::string activity;
  bool debugged = false;
  SF_FIELDS(who, activity, debugged)
};

/// The buddy holds the rank's whole vault.
struct Copied {
  Rank rank{};
  HostId buddy{};
  SF_FIELDS(rank, buddy)
};

struct Arrived {
  membership::Applicant applicant;
  SF_FIELDS(applicant)
};

/// This agent cannot reach that one.
struct Severed {
  HostId peer{};
  std::string attempts;
  SF_FIELDS(peer, attempts)
};

/// This host is about to go, and wants its ranks saved. A Discharge or the job's end follows.
struct Draining {
  std::string reason;  ///< Completes its name: "got SIGTERM".
  /// It is said first without, since a signal that is meant for all hosts reaches them one by one.
  bool due = false;
  SF_FIELDS(reason, due)
};

/// This host is ending its ranks, and takes no others.
struct Closing {
  std::string reason;
  SF_FIELDS(reason)
};

struct Quit {
  std::string reason;
  SF_FIELDS(reason)
};

/// From `standfast ctl`. Exactly one Answered follows, unless the job ends first.
struct Asked {
  enum class Verb : std::uint8_t { pause, proceed, dump, migrate, drain, shrink, grow, exit };

  static constexpr std::uint64_t kUnasked = 0;  // The id of an agent's own.

  std::uint64_t id = 0;  ///< Among those of its host.
  Verb verb = Verb::pause;
  std::vector<Rank> ranks{};  ///< To migrate or to drop.
  /// To drain, or to migrate off if no ranks are named: a host's name or its agent's pid. Empty
  /// for the host that asks.
  std::string host{};
  SF_FIELDS(id, verb, ranks, host)
};

}  // namespace entry

using Entry =
    std::variant<entry::Started, entry::Joined, entry::Said, entry::Fenced, entry::Lost,
                 entry::Exited, entry::Account, entry::Copied, entry::Arrived, entry::Severed,
                 entry::Draining, entry::Closing, entry::Quit, entry::Asked, Choice, Executed>;

// Every host is given every order, and does what concerns it.

/// The host is to start a holder for the rank. Its earlier host has nothing more to do with it.
struct Place {
  entry::Who who;
  HostId host{};
  std::uint32_t berth = 0;
  /// Sends the host the rank's vault, if it does not have it. With none, the vault is lost: the new
  /// one holds only the set-up record, from the checkpoint folder.
  HostId source{};
};

/// `host` is to copy the rank's vault to `buddy`, and keep that copy current.
struct Guard {
  entry::Who who;
  HostId buddy{};
  HostId host{};
};

/// Send the rank its Welcome.
struct Greet {
  Rank rank{};
  bool stopped = false;
};

/// The rank's host is to submit an Account.
struct Inquire {
  entry::Who who;
};

/// A rank's deadline has passed. No rank has heard of that yet.
struct Stalled {
  std::uint64_t number = 0;
  std::vector<store::Decision> fences;  ///< Those that it has ended.
};

struct HostJoined {
  membership::Applicant host;
};

struct HostLost {
  membership::Applicant host;
  std::string cause;  ///< Completes its name.
};

/// The host has begun to drain, and its grace runs.
struct Drain {
  membership::Applicant host;
  std::string reason;  ///< Completes its name.
};

/// The host may go: the job needs it no more, or else nothing can be done for its ranks.
struct Discharge {
  HostId host{};
  std::string failure{};  ///< Empty in the first case.
};

struct Answered {
  HostId host{};
  std::uint64_t id = 0;
  bool ok = false;
  std::string text;  ///< For the user: "paused before step 41", or why not.
};

using Order = std::variant<Effect, Place, Guard, Greet, Inquire, Stalled, HostJoined, HostLost,
                           Drain, Discharge, Answered, store::News, Finished>;
using Orders = std::vector<Order>;

}  // namespace standfast::recovery
