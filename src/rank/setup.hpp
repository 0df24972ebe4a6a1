#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "state/setup_record.hpp"
#include "state/vault.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {

/// The time before the protected loop, in which a rank records its collectives and a replacement
/// replays them. Any thread may call.
class Setup {
 public:
  Setup(const state::Vault& vault, bool replacement)
      : recording_(!replacement), replaying_(replacement) {
    if (!replacement) return;
    auto record = wire::decode<wire::Record>(vault.load_record().value_or(Bytes()));
    replayer_.emplace(record.ok() ? std::move(record).value() : wire::Record{});
  }

  [[nodiscard]] bool over() const { return over_; }
  [[nodiscard]] bool replaying() const { return replaying_; }

  static Error cannot_repeat() {
    return {ErrorKind::invalid_argument,
            "a replacement cannot repeat a send or a receive from before the loop, nor an access "
            "to a window"};
  }

  void note(std::uint64_t group, const engine::Operation& operation) {
    if (!recording_) return;
    const std::scoped_lock lock(mutex_);
    if (over_) return;
    recorder_.note(group, operation);
    recording_ = !recorder_.record().overflowed;
  }

  /// Nothing, once the set-up is over.
  std::optional<Status> replay(std::uint64_t group, const engine::Operation& operation) {
    const std::scoped_lock lock(mutex_);
    return replayer_ ? std::optional(replayer_->replay(group, operation)) : std::nullopt;
  }

  /// Returns what was recorded.
  state::Recorder end() {
    const std::scoped_lock lock(mutex_);
    over_ = true;
    recording_ = replaying_ = false;
    replayer_.reset();
    return std::exchange(recorder_, {});
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> over_ = false;
  std::atomic<bool> recording_;
  std::atomic<bool> replaying_;
  state::Recorder recorder_;
  std::optional<state::Replayer> replayer_;
};

}  // namespace standfast::rank
