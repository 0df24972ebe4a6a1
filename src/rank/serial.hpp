#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "os/system.hpp"

namespace standfast::rank {

/// Runs chores one after another, on a thread that starts with the first. Any thread may call.
class Serial {
 public:
  explicit Serial(const char* name) : name_(name) {}
  Serial(const Serial&) = delete;
  Serial& operator=(const Serial&) = delete;
  Serial(Serial&&) = delete;
  Serial& operator=(Serial&&) = delete;
  ~Serial() {
    close();
    if (thread_.joinable()) thread_.detach();  // A chore is ending the process.
  }

  void post(std::function<void()> chore) {
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
    if (!thread_.joinable()) thread_ = os::start_thread(name_, [this] { work(); });
    chores_.push_back(std::move(chore));
    news_.notify_one();
  }

  /// Waits for the chore that is running, unless that is the caller, and runs no more.
  void close() {
    std::thread worker;
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
      if (thread_.get_id() != std::this_thread::get_id()) worker = std::move(thread_);
    }
    news_.notify_one();
    if (worker.joinable()) worker.join();
  }

 private:
  void work() {
    while (const std::function<void()> chore = next()) chore();
  }

  std::function<void()> next() {
    std::unique_lock lock(mutex_);
    news_.wait(lock, [this] { return closed_ || !chores_.empty(); });
    if (closed_) return nullptr;
    std::function<void()> chore = std::move(chores_.front());
    chores_.pop_front();
    return chore;
  }

  const char* name_;
  std::mutex mutex_;
  std::condition_variable news_;
  std::deque<std::function<void()>> chores_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace standfast::rank
