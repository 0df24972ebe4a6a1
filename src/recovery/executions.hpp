#pragma once

#include <map>
#include <optional>
#include <utility>

#include "recovery/placement.hpp"

namespace standfast::recovery {

/// Finds the host for each Execute, and answers in its place if there is none, or if it is lost.
class Executions {
 public:
  void assign(Execute& order, const Placement& placement) {
    order.host = placement.seat(order.rank).keeper();
    // Sealing needs no vault.
    if (order.host == HostId{} && order.command.task == wire::Task::seal &&
        !placement.hosts().empty())
      order.host = placement.hosts().front().host.id;
    open_[order.rank] = {order.host, {order.command.view, order.command.task}};
  }

  /// Whether it is the answer that is awaited.
  bool hear(HostId from, const Executed& answer) {
    const auto found = open_.find(answer.rank);
    if (found == open_.end()) return false;
    const auto& [host, done] = found->second;
    if (host != from || done.view != answer.done.view || done.task != answer.done.task)
      return false;
    open_.erase(found);
    return true;
  }

  /// The next answer that will never come.
  std::optional<Executed> take_failure(const Placement& placement) {
    for (auto next = open_.begin(); next != open_.end(); ++next) {
      if (placement.find(next->second.first) != nullptr) continue;
      Executed failed{next->first, next->second.second};
      failed.done.failure = next->second.first == HostId{} ? "no host has a copy of its state"
                                                           : "the host that had its state was lost";
      open_.erase(next);
      return failed;
    }
    return std::nullopt;
  }

  SF_FIELDS(open_)

 private:
  std::map<Rank, std::pair<HostId, wire::Done>> open_;
};

}  // namespace standfast::recovery
