#include "engine/callback.hpp"

#include <exception>

#include "base/try.hpp"

namespace standfast::engine {

void Callback::run() {
  if (Stage expected = Stage::queued; !stage_.compare_exchange_strong(expected, Stage::running))
    return;
  try {
    status_ = reduce();
  } catch (const std::exception& problem) {
    status_ = Error(ErrorKind::aborted, problem.what());
  } catch (...) {
    status_ = Error(ErrorKind::aborted, "it threw an exception");
  }
  combine_.reset();
  stage_ = Stage::finished;
}

void Callback::cancel() {
  Stage expected = Stage::queued;
  stage_.compare_exchange_strong(expected, Stage::cancelled);
}

Status Callback::reduce() {
  for (std::size_t span = 1; span < inputs_.size(); span *= 2) {
    for (std::size_t left = 0; left + span < inputs_.size(); left += 2 * span) {
      SF_TRY((*combine_)(inputs_[left].data(), inputs_[left + span].data(), count_));
    }
  }
  return {};
}

}  // namespace standfast::engine
