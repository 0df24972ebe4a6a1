// The memory that a rank has opened to others.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/tally.hpp"
#include "standfast/window.hpp"

namespace standfast::engine {

/// This rank's part of one window. Any thread may call.
class Exposure {
 public:
  /// Exclusive use of the memory, which makes operations from all contexts atomic. At its end, what
  /// has landed is counted.
  class Visit {
   public:
    explicit Visit(Exposure& exposure) : exposure_(exposure), lock_(exposure.mutex_) {}
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    Visit(Visit&&) = delete;
    Visit& operator=(Visit&&) = delete;
    ~Visit();

    /// Nothing if the range is not in the window, or that is closed.
    [[nodiscard]] std::optional<std::span<std::byte>> reach(std::uint64_t offset,
                                                            std::uint64_t bytes) const;
    [[nodiscard]] DataType type() const { return exposure_.memory_.type; }
    [[nodiscard]] bool takes_notices() const;
    void note(const Notice& notice);
    void count() { ++landed_; }

   private:
    Exposure& exposure_;
    std::scoped_lock<std::mutex> lock_;
    std::uint64_t landed_ = 0;
    std::uint64_t noted_ = 0;
  };

  /// `counter` may be null. `notices` counts all that ever came.
  Exposure(Output memory, std::shared_ptr<Tally> counter, std::shared_ptr<Tally> notices)
      : memory_(memory), counter_(std::move(counter)), arrived_(std::move(notices)) {}

  /// On return the memory is never touched again.
  void close();
  [[nodiscard]] bool closed() const { return closed_; }

  std::optional<Notice> take_notice();
  [[nodiscard]] std::deque<Notice> untaken();
  void restore(std::deque<Notice> untaken);
  /// What `notices` reaches when there is one to take.
  [[nodiscard]] std::uint64_t next_notice() const { return taken_ + 1; }

  /// Ends the waits for its counter and its notices.
  void doom(const Error& cause);
  /// For a new view: such waits go on again.
  void renew();

 private:
  const Output memory_;
  const std::shared_ptr<Tally> counter_;
  const std::shared_ptr<Tally> arrived_;

  std::mutex mutex_;  ///< Guards the memory and the members below.
  std::atomic<bool> closed_ = false;
  std::deque<Notice> notices_;
  std::atomic<std::uint64_t> taken_ = 0;
};

/// A rank's open windows, by the keys that all their members know them by. Any thread may call.
class Exposures {
 public:
  struct Entry {
    std::shared_ptr<Exposure> exposure;
    std::uint64_t home = 0;  ///< The key of its group.
    bool lasting = false;    ///< Made before the loop, so that it outlives a repair.
  };

  void add(std::uint64_t key, Entry entry);
  /// Closes it.
  void remove(std::uint64_t key, Exposure& exposure);
  [[nodiscard]] std::shared_ptr<Exposure> find(std::uint64_t key) const;
  [[nodiscard]] bool any() const;
  [[nodiscard]] std::map<std::uint64_t, std::shared_ptr<Exposure>> lasting() const;

  void doom(std::uint64_t home, const Error& cause);
  /// After a repair: renews those that last, and closes the others.
  void renew();

 private:
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace standfast::engine
