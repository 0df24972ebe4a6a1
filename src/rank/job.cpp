#include "standfast/job.hpp"

#include <utility>

#include "base/try.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"
#include "rank/runtime.hpp"

namespace standfast {

Job::Job(const std::shared_ptr<rank::Runtime>& runtime)
    : runtime_(runtime), world_(runtime), table_(runtime) {}

Job::~Job() {
  if (runtime_) leave();
}

Loop Job::protect(State& state) { return {runtime_, state}; }

void Job::leave(std::string_view failure) { runtime_->leave(failure); }

void Job::leave_at_exit() {
  runtime_->leave(std::nullopt);
  // The threads go on answering the agent until the process ends, so this owner is never destroyed.
  [[maybe_unused]] static const auto* const volatile kept = new std::shared_ptr(runtime_);
}

Result<Job> init(InitOptions options) {  // NOLINT(performance-unnecessary-value-param)
  Result<rank::Admission> admission = rank::seek_admission();
  SF_TRY(admission);
  const auto destroy = [](rank::Runtime* runtime) {
    if (!runtime->forked())
      delete runtime;  // A child would wait for threads that it does not have.
  };
  return Job({new rank::Runtime(std::move(admission).value(), options), destroy});
}

bool replaced() { return os::variable(rank::env::kReplacement).has_value(); }

std::string job_id() {
  static const std::string id = os::variable(rank::env::kJobId).value_or(os::random_name());
  return id;
}

}  // namespace standfast
