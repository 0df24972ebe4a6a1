#include "standfast/job.hpp"

#include <new>
#include <system_error>

#include "base/try.hpp"
#include "launch/identity.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"
#include "rank/membership.hpp"
#include "rank/runtime.hpp"
#include "transport/shm/board.hpp"

namespace standfast {
namespace {

Result<std::shared_ptr<rank::Runtime>> join(rank::Admission& admission,
                                            const InitOptions& options) {
  const auto destroy = [](rank::Runtime* runtime) {
    // A child would wait for threads that it does not have.
    if (!runtime->forked()) delete runtime;
  };
  try {
    SF_TRY(admission.seek(options.interrupted));
    std::optional<transport::Board> board;
    if (admission.board.valid()) {
      const auto attached =
          transport::shm::attach_board(admission.board, admission.welcome.layout.sites.size());
      SF_TRY(attached);
      board = attached.value();
    }
    return std::shared_ptr<rank::Runtime>(new rank::Runtime(admission, board, options), destroy);
  } catch (const std::system_error& problem) {
    return Error(ErrorKind::system, problem.what());
  } catch (const std::bad_alloc&) {
    return Error(ErrorKind::system, "out of memory");
  }
}

}  // namespace

Job::Job(const std::shared_ptr<rank::Runtime>& runtime)
    : runtime_(runtime),
      world_(std::make_shared<rank::Membership>(runtime, runtime->groups().world())),
      store_(runtime),
      table_(runtime) {}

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
  rank::Admission admission;
  const Result<std::shared_ptr<rank::Runtime>> runtime = join(admission, options);
  if (runtime.ok()) return Job(runtime.value());
  admission.withdraw(runtime.error());
  return runtime.error();
}

bool replaced() { return os::variable(rank::env::kReplacement).has_value(); }

std::string job_id() {
  static const std::string id = [] {
    if (const auto given = os::variable(rank::env::kJobId)) return *given;
    const std::optional<launch::Identity> own = launch::own_identity();
    return own ? launch::job_id(*own) : os::random_name();
  }();
  return id;
}

}  // namespace standfast
