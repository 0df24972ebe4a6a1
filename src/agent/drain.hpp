#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/farewell.hpp"

namespace standfast::agent {

/// What this host makes of the signals that it gets. Inside a protected loop, the first SIGTERM or
/// SIGUSR1 has the ledger save its ranks, within the grace. Any other ends them. The agent's thread
/// owns it.
class Drain {
 public:
  /// One signal to a process group, or to all of a Slurm step, comes once by each of these.
  enum class Route : std::uint8_t { guardian, direct, rank };

  Drain(Duration grace, os::EventLoop& loop, Journal& journal, const recovery::Delegate& delegate,
        Farewell& farewell, std::function<void(const recovery::Entry&)> submit)
      : grace_(grace),
        loop_(loop),
        journal_(journal),
        delegate_(delegate),
        farewell_(farewell),
        submit_(std::move(submit)) {}

  void hear(os::Signal signal, Route route);
  /// The grace runs from the first call.
  void begin();
  /// `failure` is empty if the job needs this host no more.
  void end(const std::string& failure);

  [[nodiscard]] bool begun() const { return begun_; }
  [[nodiscard]] bool signalled() const { return signal_.has_value(); }

 private:
  void ask(os::Signal signal);
  void obey(os::Signal signal);

  Duration grace_;
  os::EventLoop& loop_;
  Journal& journal_;
  const recovery::Delegate& delegate_;
  Farewell& farewell_;
  std::function<void(const recovery::Entry&)> submit_;
  bool begun_ = false;
  std::optional<os::Signal> signal_;
  std::map<Route, Duration> heard_;  ///< When the first came by each.
};

}  // namespace standfast::agent
