#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/inspector.hpp"
#include "agent/journal.hpp"
#include "insight/notes.hpp"
#include "recovery/delegate.hpp"

namespace standfast::agent {

/// Makes pictures of the whole job with the other hosts: for those who ask, when a deadline passes,
/// and on the controller every second, to find stragglers. The agent's thread owns it.
class Surveyor {
 public:
  using Done = std::function<void(insight::Picture)>;

  struct Ties {
    const recovery::Delegate& delegate;
    Inspector& inspector;
    os::EventLoop& loop;
    Journal& journal;
    std::function<void(HostId, Bytes)> send;
    std::function<void(const recovery::Entry&)> submit;
  };

  explicit Surveyor(Ties ties) : ties_(std::move(ties)) {}

  /// Once every beat.
  void tick(Instant now);
  void receive(HostId from, std::span<const std::byte> bytes);

  /// If the controller does not answer, the picture has only what this host sees.
  void look(insight::Detail detail, Done done);

  /// Every host looks at once, before the verdict ends the waits.
  void on_stall(const recovery::Stalled& stall);
  /// The job is ending, so a later deadline no longer replaces the last one.
  void conclude() { concluded_ = true; }
  /// Whether the account of the last deadline is still to come. That takes at most 1.3 s.
  [[nodiscard]] bool gathering() const { return stall_ && !stall_->settled; }
  void on_fence(const store::Decision& decision);
  /// The job has gone on.
  void forget_stall() { stall_.reset(); }
  /// For a job that has failed: who waited for whom at its last deadline, if it had one.
  void tell_of_stall() const;

 private:
  struct Round {
    std::vector<insight::HostSight> sights;
    Done done;
  };
  struct Stall {
    std::uint64_t round = 0;
    Instant when;
    std::string account;      ///< From this host's sight alone, until the controller's comes.
    bool settled = false;     ///< That has come, or has been waited for in vain.
    std::set<Rank> fenced{};  ///< They have passed a fence since.
    std::vector<insight::RankSight> waiters{};  ///< Only on the controller.
  };

  [[nodiscard]] const recovery::Ledger& ledger() const { return ties_.delegate.ledger(); }
  [[nodiscard]] std::optional<HostId> controller() const;
  [[nodiscard]] insight::Picture picture_of(std::span<const insight::HostSight> sights,
                                            std::span<const HostId> asked = {}) const;
  void send(HostId to, const insight::Note& note);
  void send_to_all(const insight::Note& note);
  void observe(insight::Detail detail, const Inspector::Done& done);
  void open(std::uint64_t round, Done done);
  void survey(insight::Detail detail, Done done);
  void close(std::uint64_t round);
  void review_stall(const insight::Picture& picture);
  void migrate(const insight::Straggler& straggler);

  void hear(HostId from, const insight::Want& want);
  void hear(HostId from, const insight::Poll& poll);
  void hear(HostId from, const insight::Seen& seen);
  void hear(HostId from, const insight::Shown& shown);
  void hear(HostId from, const insight::Told& told);

  Ties ties_;
  Instant now_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Done> wants_;
  std::vector<insight::Straggler> stragglers_;  ///< As the controller last said.
  std::optional<Stall> stall_;
  bool concluded_ = false;

  // The controller's:
  std::map<std::uint64_t, Round> rounds_;
  Instant surveyed_;
  insight::Stragglers finder_;
  std::set<Rank> migrated_;
};

}  // namespace standfast::agent
