#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "channel/switchboard.hpp"
#include "rank/copies.hpp"
#include "rank/link.hpp"
#include "rank/patience.hpp"

namespace standfast::rank {

/// Names a rank's present holder.
channel::PeerId peer_at(const wire::Layout& layout, Rank rank);

/// A rank's data links, and the copies that they fill. Any thread may call. A thread that waits
/// fetches for itself, and a thread of their own serves them while nobody does.
///
/// One mutex guards them. It is taken under a driver's, and under it only the agent is written to.
class Links {
 public:
  /// For a welcome with wiring. Throws if the thread cannot be started.
  static Result<std::unique_ptr<Links>> open(const wire::Welcome& welcome, os::Fd listener,
                                             std::shared_ptr<Link> agent);
  Links(const wire::Welcome& welcome, std::unique_ptr<transport::Medium> medium, os::Pipe alarm,
        std::shared_ptr<Link> agent);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  Links(Links&&) = delete;
  Links& operator=(Links&&) = delete;
  ~Links() { close(); }

  /// Calls `use` with the copies.
  template <typename Use>
  auto with_copies(Use use) {
    const Lock lock = acquire();
    return use(copies_);
  }

  /// For the next `flush`. If it is `owed`, `linger` waits until the peer has it.
  void send(channel::PeerId peer, const Patch& patch, std::span<const std::byte> bytes, bool owed);
  // As for a mirror:
  void lend(channel::PeerId peer, const Patch& patch, std::span<const std::byte> bytes);
  void reclaim();
  void flush();
  bool fetch();
  void hand_over();
  /// Puts in place all that has arrived, even if it has to wait for another thread.
  void catch_up();

  /// Drops the holders that the new view no longer has, and all groups before its world.
  void renew(const wire::Layout& before, const wire::Repair& repair);
  /// The peer, or every peer, has no more use for the group's frames.
  void forgive(GroupId group, std::optional<channel::PeerId> peer);
  /// Waits until nothing is owed in the group, or in any, but no longer than `limit`. An
  /// interruption forgives it all.
  void linger(std::optional<GroupId> group, Duration limit,
              const std::function<bool()>& interrupted);
  /// The peer has left the job.
  void drop(channel::PeerId peer);

  void reset();
  /// Hangs up and stops listening. Later frames go nowhere.
  void close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock acquire();
  std::vector<Rank> creditors(std::optional<GroupId> group);
  bool poll();
  void introduce(const wire::Layout& layout, std::vector<Rank> members);
  void report(channel::PeerId peer, const Error& error);
  void serve(int news);

  const Rank rank_;
  const Duration tick_;  ///< The longest time between two polls.
  const std::shared_ptr<Link> agent_;
  const os::Pipe alarm_;  ///< Ends the thread.

  std::mutex mutex_;  ///< Guards the members up to the gap.
  AwakeClock clock_ = waiter_clock();
  Copies copies_;
  std::set<std::pair<GroupId, channel::PeerId>> owed_;
  std::vector<Rank> members_;                        ///< Those that have been introduced.
  std::optional<channel::Switchboard> switchboard_;  ///< Until it is closed.

  std::atomic<int> contenders_ = 0;  ///< Threads that wait for the mutex.
  std::atomic<bool> unflushed_ = false;
  std::atomic<bool> attended_ = false;  ///< A waiter has fetched since the thread last looked.
  std::atomic<bool> closing_ = false;
  os::Doorbell nap_{};
  std::thread thread_;
};

}  // namespace standfast::rank
