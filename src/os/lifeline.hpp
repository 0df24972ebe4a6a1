#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "os/fd.hpp"
#include "wire/flight_log.hpp"

namespace standfast::os {

/// Memory that a rank shares with its agent: the flight log, a heartbeat counter for each, and a
/// robust mutex that the rank's heartbeat thread holds. The kernel releases the mutex when that
/// thread dies, long before it has torn down a large process, and whatever children the process has
/// forked.
class Lifeline {
 public:
  static Result<Fd> create();
  static Result<std::shared_ptr<Lifeline>> attach(const Fd& file);

  /// By the rank's heartbeat thread.
  void hold() { ::pthread_mutex_lock(&mutex_); }
  void release() { ::pthread_mutex_unlock(&mutex_); }

  /// By the agent. Waits until the holder lets go, and says whether it did so by dying.
  bool await_end();

  std::atomic<std::uint64_t> rank_beats;
  std::atomic<std::uint64_t> agent_beats;
  /// Requests to drain that the rank has caught for the agent, and the signal of the last.
  std::atomic<std::uint32_t> drain_requests;
  std::atomic<int> drain_signal;
  std::atomic<bool> condemned;  ///< The agent wants the rank to end, so it catches no more.
  wire::FlightLog log;

 private:
  pthread_mutex_t mutex_;
};

}  // namespace standfast::os
