#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "membership/council.hpp"
#include "membership/lobby.hpp"
#include "recovery/ledger.hpp"

namespace standfast::recovery {

/// Lets a host in, with all that has been decided so far.
struct Admit {
  HostId founder{};
  membership::Standing standing;
  Bytes ledger;
  SF_FIELDS(founder, standing, ledger)
};

/// A host that was started again may be wanted by the old job and a new one at once, so each job
/// goes by the host that founded it.
struct Remark {
  HostId founder{};
  membership::Debate debate;
  SF_FIELDS(founder, debate)
};

using Talk =
    std::variant<membership::Knock, membership::RollCall, membership::Refuse, Admit, Remark>;

/// A host's part in running a job: it knocks until it is admitted, and from then on keeps its copy
/// of the ledger in step with the others', and admits further hosts.
class Delegate {
 public:
  /// They may call `submit`.
  struct Listener {
    std::function<void(HostId, const Bytes&)> send;
    /// Where a host listens, before anything is sent to it that it has not asked for.
    std::function<void(const membership::Applicant&)> introduce;
    std::function<void()> admitted;  ///< Before any order.
    std::function<void(const Order&)> act;
    /// It was refused, or has no quorum. Nothing more happens.
    std::function<void(const std::string& reason)> failed;
    /// After a decree's orders. It may be empty.
    std::function<void(const membership::Decree&)> applied{};
  };

  Delegate(membership::Applicant self, Listener listener, membership::Capacity capacity = {})
      : self_(std::move(self)),
        listener_(std::move(listener)),
        capacity_(capacity),
        doorman_(capacity) {}

  /// An orchestrator has registered with this host. Before all else but `tick`.
  void mark_orchestrated() { self_.orchestrated = true; }
  /// This host holds the first endpoint. It founds the job, unless a running one admits it first.
  void open_lobby(Instant now);
  /// That host listens at an endpoint.
  void meet(HostId host);
  void receive(Instant now, HostId from, std::span<const std::byte> bytes);
  /// Once every beat.
  void tick(Instant now);
  /// Once admitted. That a peer cannot be reached is left out if this host has itself been out of
  /// touch meanwhile: it is said again if it lasts.
  void submit(Instant now, const Entry& entry);

  [[nodiscard]] HostId id() const { return self_.host.id; }
  [[nodiscard]] bool admitted() const { return ledger_ != nullptr; }
  [[nodiscard]] const std::optional<membership::Lobby>& lobby() const { return lobby_; }
  // Once admitted:
  [[nodiscard]] const Ledger& ledger() const { return *ledger_; }
  [[nodiscard]] const membership::Council& council() const { return *council_; }
  /// Whether it is to call the endpoints, where a host that was started again may be waiting.
  [[nodiscard]] bool recruiting() const;

 private:
  void hear(HostId from, const membership::Knock& knock);
  void hear(HostId from, const membership::RollCall& call);
  void hear(HostId from, const membership::Refuse& refusal);
  void hear(HostId from, const Admit& admission);
  void hear(HostId from, const Remark& remark);

  void send(HostId to, const Talk& talk) const { post({&to, 1}, talk); }
  /// It is encoded once.
  void post(std::span<const HostId> to, const Talk& talk) const;
  void tend_lobby();
  void enter(std::unique_ptr<Ledger> ledger, const membership::Standing& standing);
  membership::Roll apply(const membership::Decree& decree);
  void act(const Orders& orders) const;
  void admit_guests();
  void fail(const std::string& reason);

  membership::Applicant self_;
  Listener listener_;
  membership::Capacity capacity_;
  Instant now_;
  bool failed_ = false;

  std::map<HostId, std::uint64_t> doors_;  ///< Where it knocks, with each one's last roll call.
  std::optional<membership::Lobby> lobby_;

  HostId founder_{};
  std::unique_ptr<Ledger> ledger_;
  std::optional<membership::Council> council_;
  membership::Doorman doorman_;
  /// Those that have knocked here, and whether each has been let in.
  std::map<HostId, bool> guests_;
};

}  // namespace standfast::recovery
