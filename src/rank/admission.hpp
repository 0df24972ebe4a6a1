#pragma once

#include <functional>
#include <memory>

#include "rank/link.hpp"

namespace standfast::rank {

/// What a process is given when it joins a job.
struct Admission {
  /// Joins the job that the environment names, or makes a world of one. After a failure it holds
  /// what it had got by then.
  Status seek(const std::function<bool()>& interrupted);

  /// Tells the other ranks, if it has got far enough for that, why this one will not come.
  void withdraw(const Error& cause) const;

  std::shared_ptr<Link> link;
  wire::Welcome welcome;
  os::Fd vault;
  os::Fd board;     ///< A replacement gets its first with the repair.
  os::Fd listener;  ///< For data links, if the job can have any.
};

/// The ranks on its host, itself included.
std::size_t count_neighbours(const wire::Welcome& welcome);

}  // namespace standfast::rank
