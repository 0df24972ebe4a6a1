// Calls that rank 2 gets wrong or cannot set up. The group must work after each.
#pragma once

#include <optional>

#include "trial.hpp"

namespace program {

using standfast::Call;
using standfast::DataType;
using standfast::Op;

/// The mistakes that can be made in one collective. Each is reported as "KIND/TOPIC".
class Mistakes {
 public:
  Mistakes(const standfast::Group& world, Collective kind, std::size_t count)
      : world_(world), shape_(kind), count_(count) {}

  void disagree() const {
    const auto next = (static_cast<std::size_t>(shape_.kind) + 1) % kCollectives.size();
    attempt("kind", Trial(world_, odd() ? kCollectives.at(next) : shape_.kind, count_));
    const Trial trial(world_, shape_.kind, count_);
    Call labelled = trial.call();
    labelled.options.label = world_.rank() % 2 == 0 ? "a" : "b";
    conclude("labels", trial, labelled);
    if (rooted()) attempt("root", trial, [](Call& call) { call.root = 1; });
    if (!shape_.has_data) return;

    for (const std::size_t other : {count_ - 1, count_ + 1, count_ / 2, std::size_t{0}}) {
      attempt(std::to_string(other), Trial(world_, shape_.kind, odd() ? other : count_));
    }
    attempt("type", trial,
            [](Call& call) { call.input.type = call.output.type = DataType::float32; });
    if (shape_.reduces) attempt("operator", trial, [](Call& call) { call.op = Op::max; });
  }

  void refuse() const {
    // This salt makes rank 2 the root, which uses every argument, and no rank idle.
    const Trial trial(world_, shape_.kind, count_, 2 * (world_.size() + 1));
    attempt("refusal", trial, [](Call& call) { call.refusal = "the tensor is sparse"; });
    if (rooted()) attempt("no-such-root", trial, [&](Call& call) { call.root = world_.size(); });
    if (!shape_.has_data) return;

    attempt("null-output", trial, [](Call& call) { call.output.data = nullptr; });
    attempt("overflow", trial, [](Call& call) { call.output.count = SIZE_MAX / 2; });
    if (shape_.kind == Collective::broadcast) return;
    attempt("null-input", trial, [](Call& call) { call.input.data = nullptr; });
    if (shape_.reduces) {
      attempt("unsupported", trial, [](Call& call) {
        call.input.type = call.output.type = DataType::float32;
        call.op = Op::bit_xor;
      });
    }
    attempt("short", trial, [&](Call& call) {
      --(shape_.input_in_parts && !shape_.output_in_parts ? call.input.count : call.output.count);
    });
    if (shape_.varied) spoil_tables(trial);
  }

 private:
  using Change = std::function<void(Call&)>;

  void spoil_tables(const Trial& trial) const {
    const auto table = shape_.output_in_parts ? &Call::output_parts : &Call::input_parts;
    constexpr std::uint64_t kHalf = std::uint64_t{1} << 63U;
    std::vector<std::uint64_t> wrapping{1, kHalf, kHalf, 1};
    wrapping.resize(world_.size());
    const std::vector<std::uint64_t> zeros(world_.size());
    attempt("short-table", trial,
            [&](Call& call) { (call.*table).counts = std::span(zeros).first(3); });
    attempt("wrapping-table", trial, [&](Call& call) { (call.*table).counts = wrapping; });
    if (shape_.output_in_parts) {
      attempt("overlap", trial, [&](Call& call) { call.output_parts.offsets = zeros; });
    }
  }

  void attempt(const std::string& topic, const Trial& trial, const Change& change = {}) const {
    Call call = trial.call();
    if (odd() && change) change(call);
    conclude(topic, trial, call);
  }

  void conclude(const std::string& topic, const Trial& trial, const Call& call) const {
    report(world_.rank(), json(static_cast<int>(shape_.kind)) + "/" + topic, world_.run(call));
    trial.require_input_untouched();
    require_usable(world_, count_);
  }

  [[nodiscard]] bool odd() const { return world_.rank() == 2; }
  [[nodiscard]] bool rooted() const { return shape_.from_root || shape_.to_root; }

  const standfast::Group& world_;
  Shape shape_;
  std::size_t count_;
};

inline void disagree(const standfast::Group& world, std::size_t count) {
  for (const Collective kind : kCollectives) {
    const Mistakes mistakes(world, kind, count);
    mistakes.disagree();
    mistakes.refuse();
  }
}

/// The program's `operator new` counts this down, and fails on reaching 0.
inline thread_local std::int64_t allocations_to_failure = 0;

/// Starts the collective in a new group, which has allocated nothing yet, while one allocation of
/// rank 2's fails. Returns whether the call made so many.
inline bool start_with_failure(standfast::Group& world, Collective kind, int allocation,
                               bool last) {
  const standfast::Group group = world.shrink().value();
  const Trial trial(group, kind, last ? 5 : 5000, 10);
  Call call = trial.call();
  call.options.label = "a label that is too long for a small string";
  // A rank that comes last may complete the collective within the call.
  std::optional<standfast::Work> work;
  if (world.rank() != 2 && last) work = group.start(call);
  world.barrier().value();
  allocations_to_failure = world.rank() == 2 ? allocation : 0;
  if (!work) work = group.start(call);
  std::array failed{world.rank() == 2 && std::exchange(allocations_to_failure, 0) <= 0};

  const standfast::Status outcome = work->wait();
  report(world.rank(), "outcome", outcome);
  if (outcome.ok()) trial.require_right();
  require_usable(group, 5);
  world.broadcast(failed, 2).value();
  return failed[0];
}

/// Fails each allocation of each non-blocking call in turn.
inline void run_out_of_memory(standfast::Group& world) {
  for (const Collective kind : kCollectives) {
    for (const bool last : {false, true}) {
      int allocation = 1;
      while (start_with_failure(world, kind, allocation, last)) ++allocation;
    }
  }
}

/// Makes a pair use all that it can hold: a thread, its board, and the memory for messages.
inline void exercise(const standfast::Group& group) {
  const standfast::Work receipt = group.start_recv({}, {});
  const standfast::Work refused = group.start({.refusal = group.rank() == 0 ? "no" : ""});
  require(!refused.wait().ok(), "a refusal fails all");
  group.send({}, 1 - group.rank()).value();
  receipt.wait().value();
}

/// Many refusals and short-lived groups, between two moments at which the test takes stock.
inline void churn(standfast::Group& world) {
  // A refusal may start the world's progress thread, which stays. This starts it beforehand.
  if (world.rank() != 2) await_gate("started");
  const standfast::Work first = world.async().barrier();
  open_gate("started");
  first.wait().value();
  // Links stay too, and a barrier makes only some.
  std::vector<int> parts(world.size());
  world.run({standfast::Collective::alltoall, parts, parts}).value();
  report(world.rank(), "fresh");
  await_gate("churn");
  for (int round = 0; round < 100; ++round) {
    require(!world.broadcast({}, world.rank() == 2 ? -1 : 0).ok(), "a bad root fails all");
    require(!world.split(0, 0, {}, world.rank() == 2 ? "no" : "").ok(), "so does a bad split");
    const standfast::Group group = world.split((world.rank() + round) % 4 / 2).value().value();
    exercise(group);
    if (round % 2 == 1) continue;
    world.barrier().value();
    group.abort();
    exercise(group.shrink().value());
  }
  report(world.rank(), "used");
  await_gate("finish");
}

}  // namespace program
