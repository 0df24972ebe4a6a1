#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "rank/driver.hpp"
#include "rank/obituary.hpp"
#include "rank/post.hpp"

namespace standfast::rank {

/// A rank's end of one group. Any thread may call.
class Station {
 public:
  Station(const engine::Scope& scope, std::uint64_t with_key, bool from_setup,
          const Manners& manners, engine::Settings settings, engine::Exposures& windows,
          Serial& handlers)
      : name(scope.name),
        first_members(scope.members),
        key(with_key),
        lasting(from_setup),
        engine(scope, std::move(settings)),
        driver(engine, manners),
        post(std::make_shared<Post>(manners, windows, key)),
        obituary(handlers, scope.world_rank(scope.place.rank)),
        family(key),
        place_(pack(scope.place)),
        scope_(scope) {}

  /// Starts it, or starts it again after a repair, with those of its first members that are not
  /// absent. If it is `stopped`, it waits for a verdict.
  void install(GroupId group, transport::Board board, std::vector<Rank> members, bool stopped);
  [[nodiscard]] GroupId group() const { return group_; }
  /// It takes no lock.
  [[nodiscard]] engine::Place place() const {
    const PackedPlace place = place_;
    return {place.rank, place.size};
  }
  [[nodiscard]] std::vector<Rank> members() const;

  void open_post(transport::Mail mail);

  /// Acts on what the controller says of the group.
  void receive(const wire::ToRank& message);
  /// Fails what is pending or comes later, and says how far it got.
  wire::Progress close(const wire::Failure& cause);
  /// The engine's, without its lock.
  [[nodiscard]] bool stopped() const { return stopped_; }

  /// The key of the next group that is made from this one in a way that `recipe` stands for. All
  /// members count alike, so they need not meet to name it.
  std::uint64_t next_key(std::uint64_t recipe);
  /// A replacement has made only the groups of the set-up, so after a repair all count from there.
  void mark_keys();
  void rewind_keys();

  const std::string name;
  const std::vector<Rank> first_members;
  const std::uint64_t key;
  const bool lasting;     ///< Made before the loop, so that a repair revives it.
  engine::Engine engine;  ///< Only through the driver.
  Driver driver;
  const std::shared_ptr<Post> post;
  std::mutex subscribing;  ///< Held by the one thread that asks for the post's memory.
  Obituary obituary;
  std::atomic<std::uint64_t>
      family;  ///< The key of the group of which it is a context, or its own.

 private:
  /// One word, so that a rank is never read with another view's size.
  struct PackedPlace {
    Rank rank{};
    std::uint32_t size = 0;
  };

  static PackedPlace pack(engine::Place place) {
    return {place.rank, static_cast<std::uint32_t>(place.size)};
  }

  std::atomic<PackedPlace> place_;
  std::atomic<GroupId> group_{};
  std::atomic<bool> stopped_ = true;

  mutable std::mutex mutex_;  ///< Guards the members below.
  engine::Scope scope_;       ///< As the engine's.
  bool closed_ = false;
  std::map<std::uint64_t, std::uint64_t> made_;
  std::map<std::uint64_t, std::uint64_t> made_in_setup_;
};

}  // namespace standfast::rank
