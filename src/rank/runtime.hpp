#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "rank/admission.hpp"
#include "rank/driver.hpp"
#include "rank/mailbox.hpp"
#include "rank/traps.hpp"
#include "standfast/job.hpp"
#include "state/context.hpp"
#include "state/setup_record.hpp"
#include "state/vault.hpp"
#include "store/table.hpp"

namespace standfast::rank {

/// The wiring of one rank, behind the public API. Any thread may call.
class Runtime final : public state::Context {
 public:
  /// Takes the admission's vault. Throws if a thread cannot be started.
  Runtime(Admission& admission, const InitOptions& options);
  ~Runtime() override;

  [[nodiscard]] engine::Place place() const { return place_; }
  [[nodiscard]] bool replacement() const { return replacement_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  state::Vault& vault() { return vault_; }

  /// A forked child has the runtime's memory and none of its threads, so it must not use it.
  [[nodiscard]] bool forked() const;

  Status run(engine::Operation& operation) override;
  void start(engine::Operation& operation);
  /// Whether the operation is done, which it always is without a `limit`.
  bool wait(engine::Operation& operation, std::optional<Duration> limit = {});

  Result<wire::Answer> ask(wire::Query query, Duration timeout);

  /// Without a `failure`, even an empty one, the agent is left to find that the process has ended.
  void leave(std::optional<std::string_view> failure);

  bool broken() override { return driver_.broken(); }
  void tell_controller(const wire::FromRank& message) override;
  Result<wire::Repair> await_repair() override;
  Status end_setup() override;
  void reach(wire::Point point, Step step) override;
  void warn(std::string_view text) override;

 private:
  void receive(Delivery delivery);
  void install(const wire::Repair& repair, const std::vector<os::Fd>& files);
  bool answer_locally(engine::Operation& operation);
  void spring_traps(wire::Point point, std::optional<Step> step);

  const engine::Place place_;
  const bool replacement_;
  const Duration timeout_;
  const std::uint64_t forks_at_start_;
  state::Vault vault_;
  Mailbox mailbox_;
  std::atomic<bool> left_ = false;
  std::atomic<bool> replaying_;
  Traps traps_;
  std::atomic<std::uint64_t> queries_ = 0;

  std::mutex mutex_;  ///< Guards the members down to the next blank line.
  bool in_setup_ = true;
  std::optional<state::Replayer> replayer_;
  store::Table own_table_;  ///< Stands in for the agent's in a world of one.

  state::Recorder recorder_;  ///< The engine's witness, under the driver's lock.
  Driver driver_;
  std::shared_ptr<AgentLink> link_;
};

}  // namespace standfast::rank
