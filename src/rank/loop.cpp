#include "standfast/loop.hpp"

#include <exception>
#include <optional>
#include <utility>

#include "base/try.hpp"
#include "rank/counted_state.hpp"
#include "rank/drain_signals.hpp"
#include "rank/runtime.hpp"
#include "rank/tracer.hpp"
#include "state/stepper.hpp"

namespace standfast {
namespace {

using rank::Moment;
using rank::Tracer;

Moment moment_of(const state::Stepper& stepper) {
  const std::optional<std::size_t> interlude = stepper.interlude();
  return {number(stepper.step()) + (interlude ? 1 : 0), interlude.value_or(Moment::kStep)};
}

Status trace_beginning(rank::Runtime& runtime, const state::Stepper& stepper, State& state) {
  Tracer* tracer = Tracer::own();
  if (tracer == nullptr) return {};
  return tracer->write(runtime.rank(), moment_of(stepper), state);
}

Status trace_end(rank::Runtime& runtime, const state::Stepper& stepper, State& state,
                 std::uint64_t place) {
  Tracer* tracer = Tracer::own();
  if (tracer == nullptr || tracer->followed != &state || !stepper.status().ok()) return {};
  tracer->followed = nullptr;
  return tracer->write(runtime.rank(), {moment_of(stepper).boundary, place}, state);
}

void follow(const State* state) {
  if (Tracer* tracer = Tracer::own()) tracer->followed = state;
}

}  // namespace

Loop::Loop(std::shared_ptr<rank::Runtime> runtime, State& state, Protection protection)
    : runtime_(std::move(runtime)),
      state_(&state),
      counted_(std::make_unique<rank::CountedState>(state, runtime_->groups().windows())),
      stepper_(std::make_unique<state::Stepper>(*runtime_, runtime_->vault(), *counted_,
                                                std::move(protection), runtime_->seat())) {
  if (stepper_->protection().checkpoint_every) rank::catch_drain_signals();
}

Loop::Loop(Loop&& other) noexcept = default;

Loop::~Loop() {
  if (stepper_ && std::uncaught_exceptions() == 0) static_cast<void>(leave());
}

Status Loop::run(Steps steps, const std::function<Status(Loop&)>& body) {
  follow(state_);
  counted_->enrol_counters();
  try {
    Status ran = stepper_->run(std::move(steps), [&]() -> Status {
      SF_TRY(trace_beginning(*runtime_, *stepper_, *state_));
      return body(*this);
    });
    if (ran.ok()) return trace_end(*runtime_, *stepper_, *state_, Moment::kEnd);
    follow(nullptr);
    return ran;
  } catch (...) {
    abandon();
    throw;
  }
}

std::uint64_t Loop::index() const { return number(stepper_->step()); }
std::optional<std::size_t> Loop::interlude() const { return stepper_->interlude(); }
std::uint64_t Loop::position() const { return stepper_->position(); }
Protection Loop::protection() const { return stepper_->protection(); }
bool Loop::commit() { return stepper_->commit(); }
bool Loop::disturbed() const { return runtime_->broken(); }
void Loop::stop() { stepper_->stop(); }
Status Loop::report(FaultKind kind, std::string_view text, std::optional<std::uint64_t> back_to) {
  return stepper_->report(kind, text, back_to);
}
Status Loop::restart() { return stepper_->restart(); }
Status Loop::status() const { return stepper_->status(); }

Status Loop::begin(Steps steps) {
  follow(state_);
  counted_->enrol_counters();
  return stepper_->begin(std::move(steps));
}

Result<bool> Loop::next() {
  Result<bool> more = stepper_->next();
  SF_TRY(more);
  SF_TRY(more.value() ? trace_beginning(*runtime_, *stepper_, *state_)
                      : trace_end(*runtime_, *stepper_, *state_, Moment::kEnd));
  return more;
}

Status Loop::leave() {
  SF_TRY(stepper_->leave());
  return trace_end(*runtime_, *stepper_, *state_, Moment::kBreak);
}

void Loop::abandon(bool replaceable) {
  follow(nullptr);
  stepper_->abandon(replaceable);
}

}  // namespace standfast
