#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <span>

#include "engine/exposure.hpp"
#include "engine/outlets.hpp"

namespace standfast::engine {

/// Applies one origin's requests to this rank's windows, in order, and replies.
class Target {
 public:
  /// `scratch` holds a piece. It is shared with others of the same thread.
  Target(Rank origin, Outlets& outlets, const Exposures& windows, Bytes& scratch)
      : origin_(origin), outlets_(outlets), windows_(windows), scratch_(scratch) {}

  /// Serves `frame`, which is the first in the lane, and those for the same window that follow it.
  /// False if the window has no room for its notice, which does not count if the caller is `final`.
  bool serve(const transport::Frame& frame, transport::Inlet& lane, bool final);

  [[nodiscard]] bool busy() const { return !unsent_.empty(); }
  /// Sends the replies that had found no room. False if none could go.
  bool poll();

 private:
  struct Reply {
    transport::Frame frame;
    Bytes data;
  };

  void apply(const transport::Frame& frame, transport::Inlet& lane, Exposure::Visit& window);
  void refuse(const transport::Frame& frame, transport::Inlet& lane);
  void reply(transport::Frame frame, std::span<const std::byte> data);
  bool send(const transport::Frame& frame, std::span<const std::byte> data);

  Rank origin_;
  Outlets& outlets_;
  const Exposures& windows_;
  Bytes& scratch_;
  std::uint64_t key_ = 0;
  std::shared_ptr<Exposure> window_;  ///< The last that was asked for, by that key.
  std::set<std::uint64_t> refused_;   ///< The windows of which the origin has been told.
  std::deque<Reply> unsent_;          ///< The origin bounds them.
};

}  // namespace standfast::engine
