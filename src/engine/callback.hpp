#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "standfast/call.hpp"

namespace standfast::engine {

/// One chunk of a reduction by a user's function. The engine's threads run no user code, so another
/// thread runs this. It works on copies, so that a fault can end the collective meanwhile.
class Callback {
 public:
  Callback(std::shared_ptr<const Combine> combine, std::vector<Bytes> inputs, std::size_t count)
      : combine_(std::move(combine)), inputs_(std::move(inputs)), count_(count) {}

  /// Reduces along the one tree, unless it has been cancelled.
  void run();
  void cancel();

  [[nodiscard]] bool running() const { return stage_ == Stage::running; }
  [[nodiscard]] bool finished() const { return stage_ == Stage::finished; }

  // Once it has finished:
  [[nodiscard]] const Status& status() const { return status_; }
  [[nodiscard]] const Bytes& result() const { return inputs_.front(); }

 private:
  enum class Stage : std::uint8_t { queued, running, finished, cancelled };

  Status reduce();

  std::shared_ptr<const Combine> combine_;
  std::vector<Bytes> inputs_;
  std::size_t count_;
  Status status_;
  std::atomic<Stage> stage_ = Stage::queued;
};

}  // namespace standfast::engine
