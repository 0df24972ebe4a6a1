#pragma once

#include <map>
#include <vector>

#include "engine/origin.hpp"
#include "engine/target.hpp"

namespace standfast::engine {

/// Runs the operations on windows that go through one group's lanes, at both ends.
class Porter {
 public:
  Porter(const Scope& scope, Outlets& outlets, const Exposures& windows, const Finish& finish)
      : scope_(scope), outlets_(outlets), windows_(windows), finish_(finish) {}

  /// `lost` says why the target is gone, if it is.
  void submit(Request& request, const wire::Failure* lost);
  /// Null until a request has gone there.
  [[nodiscard]] Origin* origin(Rank target) {
    const auto found = origins_.find(target);
    return found != origins_.end() ? &found->second : nullptr;
  }
  /// Forgets the request, unless it has begun and the caller does not `insist`.
  bool withdraw(const Request& request, bool insist);
  /// The ranks that requests have gone to.
  [[nodiscard]] std::vector<Rank> targets() const;

  /// False if nothing could be done.
  bool poll();
  /// For a frame that is no message, at the front of the lane. See Target::serve.
  bool take(Rank from, const transport::Frame& frame, transport::Inlet& lane, bool final);
  void lose(Rank rank, const wire::Failure& cause);

 private:
  const Scope& scope_;
  Outlets& outlets_;
  const Exposures& windows_;
  const Finish& finish_;
  std::map<Rank, Origin> origins_;  ///< By target.
  std::map<Rank, Target> targets_;  ///< By origin.
  Bytes scratch_;
};

}  // namespace standfast::engine
