#include "rank/heartbeat.hpp"

#include <unistd.h>

#include <string>

#include "base/text.hpp"
#include "membership/detector.hpp"
#include "os/system.hpp"

namespace standfast::rank {

Heartbeat::Heartbeat(std::shared_ptr<os::Lifeline> lifeline, Duration timeout)
    : lifeline_(std::move(lifeline)),
      thread_(os::start_thread("sf-heartbeat", [this, timeout] { beat(timeout); })) {
  holding_.get_future().wait();
}

Heartbeat::~Heartbeat() {
  stop_.set_value();
  thread_.join();
}

void Heartbeat::beat(Duration timeout) {
  lifeline_->hold();
  holding_.set_value();
  const std::future<void> stop = stop_.get_future();
  AwakeClock clock = membership::watcher_clock(timeout);
  membership::Detector agent(timeout);
  do {
    ++lifeline_->rank_beats;
    if (agent.silent(clock.advance(os::monotonic_time()), lifeline_->agent_beats)) {
      end_orphaned("has been silent for " + name_duration(timeout));
    }
  } while (stop.wait_for(membership::beat_interval(timeout)) == std::future_status::timeout);
  lifeline_->release();
}

void end_orphaned(std::string_view reason) {
  // It is the agent that reads standard error.
  os::write_last_words("standfast: process " + std::to_string(::getpid()) + " ends: its agent " +
                       std::string(reason) + "\n");
  ::_exit(1);
}

}  // namespace standfast::rank
