#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rank/runtime.hpp"
#include "standfast/work.hpp"

namespace standfast::rank {

/// A Call that owns its label and tables.
struct KeptCall {
  explicit KeptCall(const Call& original);

  Call call;

 private:
  std::string label_;
  std::string refusal_;
  std::vector<std::vector<std::uint64_t>> tables_;
};

/// What the copies of a Group and their works share. Its end is this rank's leaving the group.
class Membership : public std::enable_shared_from_this<Membership> {
 public:
  Membership(std::shared_ptr<Runtime> runtime, std::shared_ptr<Station> station)
      : runtime_(std::move(runtime)), station_(std::move(station)) {}
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  Membership(Membership&&) = delete;
  Membership& operator=(Membership&&) = delete;
  ~Membership();

  [[nodiscard]] const Station& station() const { return *station_; }
  [[nodiscard]] engine::Place place() const { return station_->place(); }

  [[nodiscard]] const std::shared_ptr<Post>& post() const { return station_->post; }

  using Ties = std::shared_ptr<const engine::Ties>;
  Status run(const Call& call, const Ties& ties = nullptr);
  Work start(const Call& call, const Ties& ties);

  /// See Post's. A call with a timeout must have that checked, and so needs a task.
  template <typename Attempt>
  bool hasten(bool outward, const Ties& ties, Attempt attempt) {
    if (runtime_->trapping() || runtime_->forked() || (ties && (ties->trigger || ties->remote)) ||
        !post()->hasten(outward, attempt))
      return false;
    if (ties && ties->local) ties->local->add(1);
    return true;
  }
  Status run(engine::Message& message, const Ties& ties);
  Work start(std::unique_ptr<engine::Message> message, const Ties& ties);
  /// Whether the probe is done.
  bool look(engine::Message& probe);
  bool cancel(engine::Message& message);

  /// Whether the task is done and nothing of the user's runs for it, which always holds without a
  /// `limit`.
  bool wait(engine::Task& task, std::optional<Duration> limit = {});
  [[nodiscard]] bool done(const engine::Task& task) const;
  /// The same, after a little work for it.
  [[nodiscard]] bool test(const engine::Task& task) const;
  /// Calls `watcher` once the task is done. It must not wait.
  void watch(engine::Task& task, std::function<void()> watcher);

  /// `members` are world ranks.
  Result<std::shared_ptr<Membership>> derive(std::vector<Rank> members, bool survivors_only,
                                             std::string name);
  Result<std::shared_ptr<Membership>> derive_context();
  void abort(std::string deed);

  /// From now on, and after each repair, it takes requests and hears of departures.
  Status serve();
  Status on_failure(Obituary::Handler handler);

 private:
  friend class Opening;

  /// False if the message has failed for the lack of one.
  bool open_post_for(engine::Message& message);
  [[nodiscard]] Driver& driver_of(const engine::Task& task) const;

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Station> station_;
};

}  // namespace standfast::rank
