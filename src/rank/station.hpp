#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/engine.hpp"
#include "engine/messenger.hpp"
#include "rank/driver.hpp"

namespace standfast::rank {

/// The machine for a group's messages, with its driver.
struct Post {
  Post(const engine::Scope& scope, GroupId group, transport::Mail mail, const Manners& manners)
      : messenger(scope, group, std::move(mail)), driver(messenger, manners) {}

  engine::Messenger messenger;
  Driver driver;
};

/// A rank's end of one group. Any thread may call.
class Station {
 public:
  Station(engine::Scope of_scope, std::uint64_t with_key, bool from_setup, const Manners& manners,
          engine::Settings settings)
      : scope(std::move(of_scope)),
        key(with_key),
        lasting(from_setup),
        engine(scope, std::move(settings)),
        driver(engine, manners),
        manners_(manners) {}

  /// Starts it, or starts it again after a repair. If it is `stopped`, it waits for a verdict.
  void install(GroupId group, transport::Board board, bool stopped);
  [[nodiscard]] GroupId group() const { return group_; }

  /// Null until its memory has been asked for.
  [[nodiscard]] std::shared_ptr<Post> post() const;
  void open_post(transport::Mail mail);

  /// Acts on a Stop, a Verdict, a Departed or an Overdue.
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

  const engine::Scope scope;
  const std::uint64_t key;
  const bool lasting;     ///< Made before the loop, so that a repair revives it.
  engine::Engine engine;  ///< Only through the driver.
  Driver driver;
  std::mutex subscribing;  ///< Held by the one thread that asks for the post's memory.

 private:
  Manners manners_;
  std::atomic<GroupId> group_{};
  std::atomic<bool> stopped_ = true;

  mutable std::mutex mutex_;  ///< Guards the members below.
  std::shared_ptr<Post> post_;
  std::optional<wire::Failure> closed_;
  std::map<std::uint64_t, std::uint64_t> made_;
  std::map<std::uint64_t, std::uint64_t> made_in_setup_;
};

}  // namespace standfast::rank
