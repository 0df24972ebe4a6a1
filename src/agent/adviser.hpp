#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "agent/correspondent.hpp"
#include "agent/options.hpp"
#include "recovery/consultation.hpp"
#include "recovery/events.hpp"

namespace standfast::agent {

/// Stands for this host's orchestrator: it puts offers to that program, and makes a Choice of
/// whatever comes back. Silence is left to the controller's deadline. The agent's thread owns it.
class Adviser {
 public:
  struct Listener {
    std::function<void(bool registered)> settled;  ///< Once, by the orchestrator's timeout.
    std::function<void(const recovery::Choice&)> chose;
    std::function<void(const std::string&)> warn;
  };

  Adviser(const Options& options, os::EventLoop& loop, Relay& relay, Listener listener);

  void offer(const recovery::Offer& offer);
  /// Tells the program of the end, and ends it.
  void close(int status, const std::string& reason);

 private:
  void hear(const Result<std::string>& line);
  void hear_registration(const Result<recovery::consultation::Answer>& answer);
  void hear_choice(const recovery::consultation::Answer& answer);
  void on_gone(const std::string& cause);
  void do_without(const std::string& cause);
  void conclude(recovery::Choice choice);
  void refuse(std::string reason) { conclude({.reason = std::move(reason)}); }

  os::EventLoop& loop_;
  Listener listener_;
  Correspondent program_;
  bool registering_ = true;
  std::optional<std::string> gone_;  ///< Why it cannot be asked any more.
  std::uint64_t newest_ = 0;         ///< Of the offers.
  bool open_ = false;                ///< That one has not been answered.
  bool warned_of_noise_ = false;
};

}  // namespace standfast::agent
