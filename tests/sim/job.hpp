// A whole job in one thread. A seed decides what happens next, so a run replays exactly.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "membership/detector.hpp"
#include "recovery/controller.hpp"
#include "sim/network.hpp"
#include "sim/process.hpp"

namespace standfast::sim {

inline constexpr Duration kHeartbeatTimeout = std::chrono::seconds(3);
inline constexpr Duration kTimeout = std::chrono::seconds(60);

struct Setup {
  std::uint64_t seed = 0;
  std::size_t ranks = 4;
  std::size_t chunk_bytes = 256;  ///< Small, so that little data takes many rounds.
  std::size_t burst = 1;          ///< Frames that a link may deliver in one step. More is quicker.
  std::optional<int> max_restarts{};
  /// May spoil each verdict on its way to a rank, to show that a test would notice.
  std::function<void(Rank, wire::Verdict&)> tamper{};
};

class Job {
 public:
  Job(Setup setup, Program program);

  /// Lets one thing happen. False once every process has ended.
  bool step();
  /// At most so many steps. False if the job ended first.
  bool run(std::size_t steps);
  /// Runs to the end. Throws if the job hangs.
  void settle();

  /// Both do nothing to a rank that has no living holder.
  void kill(Rank rank);
  void freeze(Rank rank);

  [[nodiscard]] std::mt19937_64& random() { return random_; }
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] Duration elapsed() const { return now_.time_since_epoch(); }
  [[nodiscard]] bool protecting() const { return controller_.protecting(); }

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

  struct Action {
    unsigned weight = 0;
    std::function<void()> run;
  };

  void start(Rank rank, bool replacement);
  void offer(Rank rank, std::vector<Action>& actions);
  void hear(Rank rank);
  Network& network(GroupId group, const std::vector<Rank>& members);
  void end(Rank rank);
  void tick();
  void feed(const recovery::Event& event);
  void apply(const recovery::Effect& effect);
  void send(Rank rank, wire::ToRank message, std::optional<transport::Board> board = {});

  Setup setup_;
  Program program_;
  std::mt19937_64 random_;
  Instant now_;
  std::size_t steps_ = 0;
  int processes_ = 0;
  recovery::Controller controller_;
  recovery::Effects effects_;
  std::map<GroupId, Network> networks_;
  std::vector<Network*> live_networks_;
  std::vector<Seat> seats_;
  std::vector<Action> actions_;  ///< What can happen in this step.
};

}  // namespace standfast::sim
