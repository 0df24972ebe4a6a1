// Collectives over a group of ranks.
#pragma once

#include <memory>

#include "standfast/call.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"

namespace standfast {

namespace rank {
class Runtime;
}
namespace engine {
struct Operation;
}

/// A collective in flight. Its buffers belong to the library until it is done, so the destructor
/// waits for that.
class STANDFAST_API [[nodiscard]] Work {
 public:
  Work(Work&& other) noexcept;
  Work& operator=(Work&& other) noexcept;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work();

  /// Whether `wait` would return at once.
  [[nodiscard]] bool test() const;
  /// The outcome. Any thread may ask, any number of times.
  Status wait() const;
  /// Waits no longer than `patience`, and returns `test()`. Giving up has no effect on the work.
  [[nodiscard]] bool wait_for(Seconds patience) const;

 private:
  friend class Group;
  Work(std::shared_ptr<rank::Runtime> runtime, std::unique_ptr<engine::Operation> operation);

  std::shared_ptr<rank::Runtime> runtime_;
  std::unique_ptr<engine::Operation> operation_;
};

/// All members call the same collectives in the same order, and they complete in that order. Any
/// thread may call. A failed collective leaves its output unspecified, and a separate input as it
/// was.
class STANDFAST_API Group {
 public:
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  Status run(const Call& call);
  Work start(const Call& call);

  Status allreduce(Input input, Output output, Op op, const Options& options = {}) {
    return run({Collective::allreduce, input, output, op, 0, options});
  }
  Status allreduce(Output data, Op op, const Options& options = {}) {
    return allreduce(data, data, op, options);
  }
  Status broadcast(Output data, int root, const Options& options = {}) {
    return run({Collective::broadcast, {}, data, Op::sum, root, options});
  }
  /// `output` holds `size()` inputs, in rank order. `input` may be this rank's part of it.
  Status allgather(Input input, Output output, const Options& options = {}) {
    return run({Collective::allgather, input, output, Op::sum, 0, options});
  }
  Status barrier(const Options& options = {}) { return run({.options = options}); }

  Work start_allreduce(Input input, Output output, Op op, const Options& options = {}) {
    return start({Collective::allreduce, input, output, op, 0, options});
  }
  Work start_allreduce(Output data, Op op, const Options& options = {}) {
    return start_allreduce(data, data, op, options);
  }
  Work start_broadcast(Output data, int root, const Options& options = {}) {
    return start({Collective::broadcast, {}, data, Op::sum, root, options});
  }
  Work start_allgather(Input input, Output output, const Options& options = {}) {
    return start({Collective::allgather, input, output, Op::sum, 0, options});
  }
  Work start_barrier(const Options& options = {}) { return start({.options = options}); }

 private:
  friend class Job;
  explicit Group(std::shared_ptr<rank::Runtime> runtime);

  std::shared_ptr<rank::Runtime> runtime_;
};

}  // namespace standfast
