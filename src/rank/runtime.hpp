#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "rank/admission.hpp"
#include "rank/mailbox.hpp"
#include "rank/serial.hpp"
#include "rank/setup.hpp"
#include "rank/stations.hpp"
#include "rank/stopwatch.hpp"
#include "rank/traps.hpp"
#include "standfast/job.hpp"
#include "state/context.hpp"
#include "state/stepper.hpp"
#include "state/vault.hpp"

namespace standfast::rank {

class StoreClient;

/// The wiring of one rank, behind the public API. Any thread may call.
class Runtime final : public state::Context {
 public:
  /// Takes the admission's vault. A replacement has no `board`. Throws if a thread cannot be
  /// started.
  Runtime(Admission& admission, std::unique_ptr<Transports> transports,
          std::optional<transport::Board> board, const InitOptions& options);
  ~Runtime() override;

  /// Its first number, which stays when the world shrinks.
  [[nodiscard]] Rank rank() const { return groups_.rank(); }
  [[nodiscard]] const state::Stepper::Seat& seat() const { return seat_; }
  [[nodiscard]] Duration timeout() const { return groups_.timeout(); }
  state::Vault& vault() { return vault_; }
  StoreClient& store() { return *store_; }
  Stations& groups() { return groups_; }
  [[nodiscard]] const Setup& setup() const { return setup_; }

  /// A forked child has the runtime's memory and none of its threads, so it must not use it.
  [[nodiscard]] bool forked() const;
  static Error forked_error();

  Status run(Station& station, engine::Operation& operation);
  void start(Station& station, engine::Operation& operation);
  [[nodiscard]] bool trapping() const { return traps_.any(); }
  /// Passes a place where a fault can be injected. Harm is left for the loop's next `reach`.
  void reach(wire::Point point) {
    if (traps_.any()) spring_traps(point, std::nullopt);
  }

  Result<wire::Answer> ask(wire::Query query, Duration timeout);

  /// Without a `failure`, even an empty one, the agent is left to find that the process has ended.
  void leave(std::optional<std::string_view> failure);
  /// Waits for the failure handler and the `stack` that are running, and calls no more.
  void dismiss_callbacks();
  /// For a process that may end without leaving: waits until its messages have crossed the links.
  void linger();

  Status run(engine::Operation& operation) override { return run(*groups_.world(), operation); }
  void flush() override;
  bool has_windows() override { return groups_.has_windows(); }
  bool broken() override { return groups_.world()->stopped(); }
  void tell_controller(const wire::FromRank& message) override;
  Status alert_controller(const wire::FromRank& message) override;
  bool asked_to_hold() override { return hold_ && hold_.exchange(false); }
  Result<state::Order> await_order() override;
  Status end_setup() override;
  std::future<Status> in_background(std::function<Status()> work) override;
  wire::Harm reach(wire::Point point, Step step) override;
  void step_began(Step step) override { stopwatch_.begin(step); }
  void step_ended(bool committed) override { stopwatch_.end(committed); }
  void warn(std::string_view text) override;

 private:
  std::vector<wire::Progress> fail_all(const Error& cause);
  void receive(Delivery delivery);
  void send_stack();
  void install(const wire::Repair& repair, const std::vector<os::Fd>& files);
  state::Vault::Courier courier();
  template <typename Reply>
  Status await_reply();
  void warn_of_refusal(const Station& station, const engine::Operation& operation);
  bool answer_locally(const Station& station, engine::Operation& operation);
  void spring_traps(wire::Point point, std::optional<Step> step);

  const state::Stepper::Seat seat_;
  const std::uint64_t forks_at_start_;
  const std::shared_ptr<Link> link_;
  const std::unique_ptr<Transports> transports_;
  state::Vault vault_;
  const std::function<bool()> interrupted_;
  const std::function<std::string()> stack_;
  Stopwatch stopwatch_{link_->log().gauges};
  Mailbox mailbox_;
  const std::unique_ptr<StoreClient> store_;
  Setup setup_;
  Traps traps_;
  std::mutex trapped_;  ///< Held until the Release, which does not say whose it is.
  std::atomic<wire::Harm> harm_ = wire::Harm::none;  ///< That the loop has yet to do.
  std::atomic<bool> hold_ = false;
  std::atomic<bool> left_ = false;
  std::atomic<std::uint64_t> queries_ = 0;
  Stations groups_;
  Serial describer_{"sf-stack"};
  Serial writer_{"sf-checkpoint"};  ///< Last, so that it ends first.
};

}  // namespace standfast::rank
