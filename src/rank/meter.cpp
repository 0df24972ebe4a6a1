#include "rank/meter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "engine/arguments.hpp"
#include "os/system.hpp"
#include "rank/post.hpp"
#include "rank/waiting.hpp"

namespace standfast::rank {
namespace {

constexpr Duration kSpinning = std::chrono::microseconds(30);

struct Register {
  struct Waiting {
    Manners manners;
    Duration timeout = kDefaultTimeout;
  };

  Waiting how_to_wait() {
    const std::scoped_lock lock(mutex);
    return waiting;
  }

  std::shared_ptr<wire::Gauges> hold_gauges() {
    const std::scoped_lock lock(mutex);
    return gauges.lock();
  }

  std::mutex mutex;
  std::weak_ptr<wire::Gauges> gauges;
  Waiting waiting;
  std::uint64_t made = 0;
  std::size_t crowded_at = 0;
  std::map<std::uint64_t, std::weak_ptr<Meter>> meters;
};

/// It is never destroyed, since counters may be.
Register& the_register() {
  static auto* const only = new Register;
  return *only;
}

/// Shows a wait in the gauges, if the process is in a job.
class Sleeper {
 public:
  void show() {
    if (!gauges_) gauges_ = the_register().hold_gauges();
    if (!gauges_) return;
    if (!waiting_) waiting_.emplace(*gauges_, wire::Awaited::counter);
    waiting_->count(os::monotonic_time());
  }

 private:
  std::shared_ptr<wire::Gauges> gauges_;
  std::optional<Waiting> waiting_;
};

}  // namespace

void Meter::wait_like(const Manners& manners, Duration timeout) {
  const std::scoped_lock lock(the_register().mutex);
  the_register().waiting = {manners, timeout};
}

void Meter::show_waits_in(std::weak_ptr<wire::Gauges> gauges) {
  const std::scoped_lock lock(the_register().mutex);
  the_register().gauges = std::move(gauges);
}

std::shared_ptr<Meter> Meter::enrol() {
  Register& all = the_register();
  const std::scoped_lock lock(all.mutex);
  // The dead are dropped at growing intervals, so that each counter pays a constant share.
  if (all.meters.size() >= all.crowded_at) {
    std::erase_if(all.meters, [](const auto& entry) { return entry.second.expired(); });
    all.crowded_at = 2 * (all.meters.size() + 1);
  }
  auto meter = std::make_shared<Meter>();
  all.meters.emplace(all.made++, meter);
  return meter;
}

std::map<std::uint64_t, std::shared_ptr<Meter>> Meter::enrolled() {
  std::map<std::uint64_t, std::shared_ptr<Meter>> living;
  const std::scoped_lock lock(the_register().mutex);
  for (const auto& [serial, entry] : the_register().meters) {
    if (std::shared_ptr<Meter> meter = entry.lock()) living.emplace(serial, std::move(meter));
  }
  return living;
}

void Meter::fed_by(const std::shared_ptr<Post>& post) {
  const std::scoped_lock lock(feeding_);
  std::erase_if(posts_, [&](const std::weak_ptr<Post>& each) {
    return each.expired() || (!each.owner_before(post) && !post.owner_before(each));
  });
  posts_.push_back(post);
}

std::vector<std::shared_ptr<Post>> Meter::posts() {
  std::vector<std::shared_ptr<Post>> living;
  const std::scoped_lock lock(feeding_);
  for (const std::weak_ptr<Post>& each : posts_) {
    if (std::shared_ptr<Post> post = each.lock()) living.push_back(std::move(post));
  }
  return living;
}

void Meter::stand_back() {
  for (const std::shared_ptr<Post>& post : posts()) post->stand_back();
}

Status Meter::wait(std::uint64_t threshold, std::optional<Seconds> timeout, std::string_view what) {
  const auto failed = [&](ErrorKind kind, const std::string& cause, std::vector<int> ranks = {}) {
    return Error(kind, fmt::format("the wait for {} failed: {}", what, cause), std::move(ranks));
  };
  auto [manners, allowed] = the_register().how_to_wait();
  try {
    allowed = engine::checked_timeout(timeout).value_or(allowed);
  } catch (const engine::Objection& objection) {
    return failed(ErrorKind::invalid_argument, objection.what());
  }
  const std::optional<Status> ended = await(threshold, allowed, manners);
  if (!ended) {
    return failed(ErrorKind::timeout, fmt::format("the count was {} of {} after {}", read().value,
                                                  threshold, name_duration(allowed)));
  }
  if (ended->ok()) return {};
  return failed(ended->error().kind(), ended->error().message(), ended->error().ranks());
}

bool Meter::wait_for(std::uint64_t threshold, Duration patience) {
  return await(threshold, patience, {the_register().how_to_wait().manners.crowded, {}}).has_value();
}

std::optional<Status> Meter::await(std::uint64_t threshold, Duration limit,
                                   const Manners& manners) {
  if (std::optional<Status> ended = outcome(threshold)) return ended;
  const std::vector<std::shared_ptr<Post>> feeders = posts();
  const Duration yielding = Patience::of_caller(manners.crowded).yielding;
  AwakeClock clock = waiter_clock();
  Duration last_move{};
  Duration last_look{};
  Sleeper sleeper;
  for (bool driving = true;;) {
    bool moved = false;
    for (const std::shared_ptr<Post>& post : feeders) moved = (driving && post->help()) || moved;
    if (may_end(threshold)) {
      if (std::optional<Status> ended = outcome(threshold)) return ended;
    }
    const Duration waited = clock.advance(os::monotonic_time()).time_since_epoch();
    if (waited >= limit) return std::nullopt;
    if (manners.interrupted && waited - last_look >= kLongestSleep / 2) {
      last_look = waited;
      if (manners.interrupted()) return Error(ErrorKind::aborted, "it was interrupted");
    }

    if (moved) {
      last_move = waited;
    } else if (waited - last_move < kSpinning && !manners.crowded) {
      os::relax();
    } else if (waited - last_move < yielding) {
      std::this_thread::yield();
    } else {
      driving = false;
      sleeper.show();
      stand_back();
      sleep(threshold, std::min(limit - waited, kLongestSleep));
    }
  }
}

void Meter::sleep(std::uint64_t threshold, Duration longest) {
  os::Doorbell bell{};
  const std::uint32_t ticket = bell.arm();
  const Watch own{threshold, next_age()};
  watch(own, [&](const Status&) { bell.ring(); });
  bell.sleep(ticket, longest);
  unwatch(own);
}

}  // namespace standfast::rank
