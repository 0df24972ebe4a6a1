#include "standfast/loop.hpp"

#include <exception>
#include <utility>

#include "rank/drain_signals.hpp"
#include "rank/runtime.hpp"
#include "state/stepper.hpp"

namespace standfast {

Loop::Loop(std::shared_ptr<rank::Runtime> runtime, State& state, Protection protection)
    : runtime_(std::move(runtime)),
      state_(&state),
      stepper_(std::make_unique<state::Stepper>(*runtime_, runtime_->vault(), state,
                                                std::move(protection), runtime_->seat())) {
  if (stepper_->protection().checkpoint_every) rank::catch_drain_signals();
}

Loop::Loop(Loop&& other) noexcept = default;

Loop::~Loop() {
  if (stepper_ && std::uncaught_exceptions() == 0) static_cast<void>(leave());
}

Status Loop::run(Steps steps, const std::function<Status(Loop&)>& body) {
  try {
    return stepper_->run(std::move(steps), [&] { return body(*this); });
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
Status Loop::begin(Steps steps) { return stepper_->begin(std::move(steps)); }
Result<bool> Loop::next() { return stepper_->next(); }
Status Loop::status() const { return stepper_->status(); }
Status Loop::leave() { return stepper_->leave(); }
void Loop::abandon(bool replaceable) { stepper_->abandon(replaceable); }

}  // namespace standfast
