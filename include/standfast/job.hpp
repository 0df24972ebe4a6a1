// A process's membership of a job.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/group.hpp"
#include "standfast/loop.hpp"
#include "standfast/state.hpp"
#include "standfast/store.hpp"
#include "standfast/table.hpp"

namespace standfast {

struct InitOptions {
  /// Asked about ten times a second by a thread of the caller's that is in a long wait, with no
  /// lock held. If it returns true the wait ends soon with ErrorKind::aborted, and a collective
  /// that was waited for breaks its group. `Work::wait_for` never asks.
  std::function<bool()> interrupted{};
  /// Says where the program is, for `standfast why`. A thread of the library calls it, at any time.
  std::function<std::string()> stack{};
};

/// Destroying it leaves the job: collectives that still need this rank then fail on the others.
class STANDFAST_API Job {
 public:
  Job(Job&& other) noexcept = default;
  Job& operator=(Job&&) = delete;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  Group& world() { return world_; }
  Store& store() { return store_; }
  Table& table() { return table_; }

  /// The job's protected loop. `state` must outlive it, and be complete by now. If it cannot be
  /// protected, the loop's `status` says so at once, and `begin` fails on all ranks.
  [[nodiscard]] Loop protect(State& state, Protection protection = {});

  /// Leaves now. Pending and later calls fail, and no buffer is touched again. A `failure`, such
  /// as "raised ValueError: no data", makes it a fault and completes the others' "rank 2 ...".
  void leave(std::string_view failure = {});

  /// As `leave`, in a process that is about to exit: the others are told its exit status.
  void leave_at_exit();

 private:
  friend Result<Job> init(InitOptions options);
  explicit Job(const std::shared_ptr<rank::Runtime>& runtime);

  std::shared_ptr<rank::Runtime> runtime_;
  Group world_;
  Store store_;
  Table table_;
};

/// Joins the job that `standfast run` started, without waiting for the other ranks; a process can
/// do so once. Without a launcher it makes a world of one. A spare waits here until it is given a
/// rank, and then has RANK and LOCAL_RANK set. Under torchrun, mpirun or srun it waits until every
/// host has an agent, which the host's lowest rank starts here.
STANDFAST_API Result<Job> init(InitOptions options = {});

/// Whether this process takes the place of a lost rank. It needs no `init`.
STANDFAST_API bool replaced();

/// The same in every process of a job, replacements included. It needs no `init`.
STANDFAST_API std::string job_id();

}  // namespace standfast
