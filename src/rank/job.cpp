#include "standfast/job.hpp"

#include <cstdlib>
#include <new>
#include <system_error>

#include "base/spelling.hpp"
#include "base/try.hpp"
#include "launch/identity.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"
#include "rank/membership.hpp"
#include "rank/runtime.hpp"
#include "transport/fabric/open.hpp"

namespace standfast {
namespace {

/// `std::exit` destroys no Job on a stack, and would take the last messages with it.
void linger_at_exit(const std::shared_ptr<rank::Runtime>& runtime) {
  static const std::weak_ptr<rank::Runtime> only = runtime;  // A process joins once.
  static_cast<void>(std::atexit([] {
    if (const std::shared_ptr<rank::Runtime> living = only.lock()) living->linger();
  }));
}

Result<std::shared_ptr<rank::Runtime>> join(rank::Admission& admission,
                                            const InitOptions& options) {
  const auto destroy = [](rank::Runtime* runtime) {
    // A child would wait for threads that it does not have.
    if (!runtime->forked()) delete runtime;
  };
  try {
    // Peers expect a rank that has joined to answer, and a spare should have nothing left to load.
    if (plain(os::variable("STANDFAST_TRANSPORT").value_or("")) == "fabric")
      transport::fabric::preload();
    SF_TRY(admission.seek(options.interrupted));
    auto transports =
        rank::Transports::open(admission.welcome, std::move(admission.listener), admission.link);
    SF_TRY(transports);
    std::optional<transport::Board> board;
    if (const os::Fd file = std::move(admission.board); file.valid()) {
      auto first = transports.value()->board(
          kFirstWorld, all_ranks(admission.welcome.layout.sites.size()), file);
      SF_TRY(first);
      board = std::move(first).value();
    }
    std::shared_ptr<rank::Runtime> runtime(
        new rank::Runtime(admission, std::move(transports).value(), std::move(board), options),
        destroy);
    if (admission.welcome.wiring) linger_at_exit(runtime);
    return runtime;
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

Loop Job::protect(State& state, Protection protection) {
  return {runtime_, state, std::move(protection)};
}

void Job::leave(std::string_view failure) {
  runtime_->leave(failure);
  runtime_->dismiss_callbacks();
}

void Job::leave_at_exit() {
  runtime_->leave(std::nullopt);
  runtime_->dismiss_callbacks();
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
