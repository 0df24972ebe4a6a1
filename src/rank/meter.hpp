#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/tally.hpp"
#include "rank/driver.hpp"

namespace standfast::rank {

class Post;

/// A tally that threads can wait for. A waiter drives the posts that feed it for a while, and then
/// leaves them to the background and sleeps. Any thread may call.
class Meter final : public engine::Tally {
 public:
  /// A counter needs no job, so the process keeps these for all.
  static void wait_like(const Manners& manners, Duration timeout);
  static void show_waits_in(std::weak_ptr<wire::Gauges> gauges);
  /// Makes one that `enrolled` lists for as long as it lives.
  static std::shared_ptr<Meter> enrol();
  /// By the order of their making, which a replacement repeats.
  static std::map<std::uint64_t, std::shared_ptr<Meter>> enrolled();

  void fed_by(const std::shared_ptr<Post>& post);
  /// The caller is about to wait elsewhere.
  void stand_back();

  /// As Counter's. `what` is the thing waited for: "a notice".
  Status wait(std::uint64_t threshold, std::optional<Seconds> timeout, std::string_view what);
  bool wait_for(std::uint64_t threshold, Duration patience);

 private:
  std::vector<std::shared_ptr<Post>> posts();
  std::optional<Status> await(std::uint64_t threshold, Duration limit, const Manners& manners);
  void sleep(std::uint64_t threshold, Duration longest);

  std::mutex feeding_;
  std::vector<std::weak_ptr<Post>> posts_;
};

}  // namespace standfast::rank
