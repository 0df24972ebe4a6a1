#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "engine/request.hpp"
#include "transport/lane.hpp"

namespace standfast::engine {

/// The requests to one target. They go down the lane in order, in pieces that each stand alone, and
/// the target says how far down the lane it has applied them.
class Origin {
 public:
  /// `closed` is the failure for a window that the target has closed.
  Origin(transport::Outlet& lane, const Finish& finish, wire::Failure closed)
      : lane_(lane), finish_(finish), closed_(std::move(closed)) {}

  void add(Request& request) { queued_.push_back(&request); }
  /// A put of one piece with no task, at `start` in bytes. False unless it can be written now.
  bool put_now(std::uint64_t window, std::uint64_t start, std::span<const std::byte> data,
               std::optional<std::uint64_t> immediate);
  [[nodiscard]] bool busy() const { return !queued_.empty() || !landings_.empty(); }

  /// False if nothing could be done.
  bool poll();
  /// Removes a reply or a refusal from the lane that leads back.
  void take(const transport::Frame& frame, transport::Inlet& from);

  [[nodiscard]] bool has_begun(const Request& request) const;
  /// Forgets the request. What has gone down the lane still takes effect.
  void abandon(const Request& request);
  /// Nothing more will come from the target: fails what it has not applied, now and later.
  void lose(const wire::Failure& cause);

 private:
  /// A piece of a get, or an atomic operation, that awaits its reply.
  struct Fetch {
    Request* request;  ///< Null if it has been abandoned.
    std::span<std::byte> into;
    std::uint64_t position;  ///< In the lane.
    bool last;
  };
  /// What waits until the target has applied all up to `position`.
  struct Landing {
    std::uint64_t position;
    std::uint64_t window;
    std::shared_ptr<Tally> counter;
    Request* flush;
  };

  bool advance(Request& request);
  bool write(Request& request);
  bool fetch(Request& request);
  void fail(Request& request, const wire::Failure& cause);
  bool settle();

  transport::Outlet& lane_;
  const Finish& finish_;
  wire::Failure closed_;
  std::deque<Request*> queued_;
  std::deque<Fetch> fetches_;
  std::size_t fetching_ = 0;  ///< The weight of their replies.
  std::deque<Landing> landings_;
  std::uint64_t position_ = 0;  ///< Where the last request ends.
  /// For each window that the target has closed, where the first write that it refused ends.
  std::map<std::uint64_t, std::uint64_t> refused_;
  std::optional<wire::Failure> lost_;
  bool loss_known_ = false;  ///< A flush of the program's has failed for it.
};

}  // namespace standfast::engine
