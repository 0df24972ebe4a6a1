#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "membership/detector.hpp"
#include "sim/network.hpp"
#include "sim/process.hpp"

namespace standfast::sim {

inline constexpr Duration kHeartbeatTimeout = std::chrono::seconds(3);
inline constexpr Duration kBeat = membership::beat_interval(kHeartbeatTimeout);
inline constexpr Duration kTimeout = std::chrono::seconds(60);

/// Gathers all that can happen next, and lets a seed choose. Time passes only when nothing can.
class Stage {
 public:
  static constexpr unsigned kUsual = 16;  ///< The weight of what a process does.
  static constexpr unsigned kSlow = 4;    ///< The weight of what goes through an agent.

  /// A link may deliver `burst` frames in one step.
  Stage(std::uint64_t seed, std::size_t burst) : seed_(seed), burst_(burst), random_(seed) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  Stage(Stage&&) = delete;
  Stage& operator=(Stage&&) = delete;
  virtual ~Stage() = default;

  /// Lets one thing happen. False once the job has ended.
  bool step();
  /// At most so many steps. False if the job ended first.
  bool run(std::size_t steps);
  /// Both throw if the job hangs. False if it ended first.
  bool run_until(const std::function<bool()>& condition);
  void settle();

  [[nodiscard]] std::mt19937_64& random() { return random_; }
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] const Instant& now() const { return now_; }
  [[nodiscard]] Duration elapsed() const { return now_.time_since_epoch(); }

  // For the players:

  template <typename Action>
  void offer(bool possible, unsigned weight, const Action& action) {
    if (possible) actions_.push_back({weight, action});
  }
  /// For a link that has frames. Its `reader` may not be there yet.
  void offer_delivery(Network::Link& link, Process* reader);
  /// All that a running process can do. `exited` follows its last step.
  template <typename Exited>
  void offer_work(Process& process, const Exited& exited) {
    offer_chores(process);
    offer(process.can_resume(), kUsual, [&process, exited] {
      process.resume();
      if (process.finished()) exited();  // At once, with frames still on their way.
    });
  }

 private:
  struct Choice {
    unsigned weight = 0;
    std::function<void()> run;
  };

  [[nodiscard]] virtual bool ended() const = 0;
  virtual void gather() = 0;
  /// A beat has passed.
  virtual void tick() = 0;
  void offer_chores(Process& process);

  std::uint64_t seed_;
  std::size_t burst_;
  std::mt19937_64 random_;
  Instant now_;
  std::size_t steps_ = 0;
  std::vector<Choice> actions_;
};

}  // namespace standfast::sim
