// A whole job on one host, in one thread. A seed decides what happens next, so a run replays
// exactly.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "recovery/controller.hpp"
#include "sim/stage.hpp"

namespace standfast::sim {

inline constexpr Duration kOrchestratorTimeout = std::chrono::seconds(10);

struct Setup {
  std::uint64_t seed = 0;
  std::size_t ranks = 4;
  std::size_t chunk_bytes = 256;  ///< Small, so that little data takes many rounds.
  std::size_t burst = 1;          ///< Frames that a link may deliver in one step. More is quicker.
  std::optional<int> max_restarts{};
  /// May spoil each verdict on its way to a rank, to show that a test would notice.
  std::function<void(Rank, wire::Verdict&)> tamper{};
  /// How often a Command arrives, if not once.
  int command_copies = 1;
  std::optional<std::uint32_t> min_ranks{};
  wire::Routine routine{};
  /// Answers each offer, a little later, or stays silent. Its `offer` is filled in.
  std::function<std::optional<recovery::Choice>(const recovery::Offer&)> orchestrator{};
  std::optional<std::size_t>
      radix{};  ///< Of every group's tree, which is otherwise left to chance.
};

class Job final : public Stage {
 public:
  Job(Setup setup, Program program);

  /// Both do nothing to a rank that has no living holder.
  void kill(Rank rank);
  void freeze(Rank rank);
  /// Takes the rank's host away, until `wish` asks to grow.
  void evict(Rank rank);
  void wish(const recovery::Wished& wished);
  /// Reaches the controller at once.
  void feed(const recovery::Event& event);

  [[nodiscard]] bool protecting() const { return controller_.protecting(); }
  [[nodiscard]] const recovery::Controller& controller() const { return controller_; }

  /// What the controller has ordered so far, of one kind.
  template <typename Effect>
  [[nodiscard]] std::vector<Effect> effects() const {
    std::vector<Effect> found;
    for (const recovery::Effect& effect : effects_) {
      if (const auto* match = std::get_if<Effect>(&effect)) found.push_back(*match);
    }
    return found;
  }

 private:
  enum class Health : std::uint8_t { starting, running, frozen, dead };

  struct Seat {
    os::Fd vault;
    std::unique_ptr<Process> process{};
    Health health = Health::starting;
    bool removed = false;
    std::uint64_t beats = 0;
    membership::Detector detector{kHeartbeatTimeout};
  };

  [[nodiscard]] bool ended() const override;
  void gather() override;
  void tick() override;

  void start(Rank rank, bool replacement);
  void gather_for(Rank rank);
  void hear(Rank rank);
  Network& network(GroupId group, const std::vector<Rank>& members);
  void end(Rank rank);
  void apply(const recovery::Effect& effect);
  void replace(Rank rank);
  void execute(const recovery::Execute& order);
  void consult(const recovery::Offer& offer);
  void send(Rank rank, wire::ToRank message, std::optional<transport::Board> board = {});

  Setup setup_;
  Program program_;
  int processes_ = 0;
  recovery::Controller controller_;
  recovery::Effects effects_;
  std::map<GroupId, Network> networks_;
  std::vector<Network*> live_networks_;
  std::vector<Seat> seats_;
  std::set<Rank> homeless_;
  std::deque<std::function<void()>> errands_;  ///< What the agent has yet to do, in order.
};

}  // namespace standfast::sim
