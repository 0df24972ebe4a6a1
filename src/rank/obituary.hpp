#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "rank/serial.hpp"
#include "wire/messages.hpp"

namespace standfast::rank {

/// Tells a group's failure handler of each lost member, once. Any thread may call.
class Obituary {
 public:
  using Handler = std::function<void(const Error&)>;

  Obituary(Serial& thread, Rank self) : thread_(thread), self_(self) {}

  /// It also learns of those that were lost before. An empty handler only removes the last.
  void subscribe(Handler handler);
  void note(const wire::Departed& departure);
  /// A repair has made the group whole.
  void clear();
  void close();

 private:
  void tell(const Error& loss);

  Serial& thread_;
  const Rank self_;
  std::mutex mutex_;  ///< Guards the members below. No handler runs or is destroyed under it.
  std::shared_ptr<const Handler> handler_;
  std::map<Rank, Error> losses_;
  bool closed_ = false;
};

}  // namespace standfast::rank
