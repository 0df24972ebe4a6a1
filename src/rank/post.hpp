#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "engine/messenger.hpp"
#include "rank/driver.hpp"

namespace standfast::rank {

/// A group's messenger with its driver. It has one from the first call that needs it until the next
/// repair. Any thread may call.
class Post final : public engine::Machine {
 public:
  /// `home` is the key of the group.
  Post(const Manners& manners, engine::Exposures& windows, std::uint64_t home);

  [[nodiscard]] bool is_open() const { return open_.load(std::memory_order_acquire); }
  void open(engine::Scope scope, GroupId group, transport::Mail mail);
  /// For a repair: fails what is pending, and gives the memory up.
  void shut();
  /// Fails what is pending or comes later.
  void close(const wire::Failure& cause);

  /// See Messenger's. It outlasts `shut`.
  void serve();
  [[nodiscard]] bool serving() const { return serving_; }
  /// Ends the waits of the group's windows, if it has lost a member.
  void warn_windows();

  // As Messenger's:
  void run(engine::Message& message) {
    driver.run(message, [&] { submit(message); });
  }
  /// `attempt` calls one of those that need no task. See Driver::hasten.
  template <typename Attempt>
  bool hasten(bool outward, Attempt attempt) {
    return driver.hasten(
        outward, [&] { return messenger_ ? attempt(*messenger_) : engine::Haste::needs_task; });
  }
  void start(engine::Message& message);
  void look(engine::Message& probe);
  bool cancel(engine::Message& message);
  void depart(const wire::Departed& departure);
  void expire(const wire::Overdue& overdue);
  void catch_up();

  /// For all targets. It fails if one has closed the `window`.
  Status flush(const engine::Shape& window, std::optional<Seconds> timeout);
  // As Driver's, and harmless in a forked child:
  bool help();
  void stand_back() { driver.stand_back(); }

  [[nodiscard]] bool busy() const override { return messenger_ && messenger_->busy(); }
  bool poll() override { return messenger_ && messenger_->poll(); }
  void ring() override {}
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell() const override {
    return messenger_ ? messenger_->doorbell() : std::make_shared<os::Doorbell>();
  }
  /// A counter may keep a closed post for longer than the links last.
  [[nodiscard]] transport::Mirror* mirror() const override {
    return messenger_ && !closed_ ? messenger_->mirror() : nullptr;
  }
  void check_deadlines(Instant now) override {
    if (messenger_) messenger_->check_deadlines(now);
  }
  void interrupt(engine::Task& task) override { messenger_->interrupt(task); }

 private:
  /// Fails the message if there is no messenger.
  bool admits(engine::Message& message);
  void submit(engine::Message& message) {
    if (admits(message)) messenger_->submit(message);
  }
  template <typename Use>
  void with_messenger(Use use);

  engine::Exposures& windows_;
  const std::uint64_t home_;
  const std::uint64_t forks_at_start_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> serving_ = false;

  // The driver's mutex guards these:
  engine::Scope scope_;
  std::unique_ptr<engine::Messenger> messenger_;
  std::optional<wire::Failure> closed_;

 public:
  Driver driver;  ///< Last, so that its thread ends first.
};

}  // namespace standfast::rank
