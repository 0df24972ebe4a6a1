// Operations that were started without waiting. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "cargo.hpp"
#include "interpreter.hpp"
#include "standfast/group.hpp"
#include "standfast/wakeup.hpp"

namespace standfast::python {

/// Its last owner releases the GIL to leave the group.
using SharedGroup = std::shared_ptr<const Group>;

enum class Traffic : std::uint8_t { collective, send, receive, access };

/// Python's `Work`. Until it has landed the process keeps it too, so dropping it neither blocks nor
/// frees what the library uses.
class Flight : public std::enable_shared_from_this<Flight> {
 public:
  /// What it needs while it is in the air. It is destroyed only when `work` is done, so that never
  /// waits, and `group` outlives `work`, so that leaving the group happens without the GIL.
  struct Load {
    SharedGroup group;
    Cargo cargo;
    std::optional<Work> work;
  };

  /// `blank` is the result of a receive whose fault is held back.
  explicit Flight(Envelope blank = {}) : envelope_(blank) {}
  /// `wait` returns what `read_result` does, if that is valid.
  explicit Flight(nb::object read_result) : read_result_(std::move(read_result)) {}

  /// Calls `start` without the GIL, and returns this flight as a Python object. With `blocks` it is
  /// a blocking call instead, whose output another thread can deliver: a counted copy needs that.
  nb::object launch(Traffic traffic, const SharedGroup& group, Cargo cargo, bool blocks,
                    const std::function<Work()>& start);

  [[nodiscard]] bool done() const { return !load_ || load_->work->done(); }
  /// Once it is done: delivers the output, and gives up the load. It runs no Python code.
  std::shared_ptr<Load> land();

  bool test();
  bool wait_for(double seconds);
  nb::object wait();
  bool cancel();
  void watch(const Wakeup& wakeup) const;

 private:
  void take_off(const std::function<Work()>& start);
  void give_up();

  Traffic traffic_ = Traffic::collective;
  std::shared_ptr<Load> load_ = std::make_shared<Load>();  ///< Null once it has landed.
  Envelope envelope_;
  nb::object read_result_;
  Status status_;
};

/// Lands the collectives that are done, whether or not Python still has them, and a few messages.
void settle();
/// The same with all messages.
void settle_all();
/// Unpacks the output of all that has been counted so far. It may release the GIL.
void settle_counted();

/// Runs a blocking `call` on the cargo's buffers without the GIL, and delivers the output.
template <typename Call>
void run_with(Cargo& cargo, Call call) {
  const Status outcome = unlocked(call);
  settle();
  require(cargo.deliver(outcome));
}

void bind_work(nb::module_& module);

}  // namespace standfast::python
