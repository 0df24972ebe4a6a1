#include "standfast/work.hpp"

#include <algorithm>
#include <utility>

#include "base/try.hpp"
#include "rank/membership.hpp"

namespace standfast {

Work::Work(std::shared_ptr<rank::Membership> group, std::unique_ptr<engine::Task> task)
    : group_(std::move(group)), task_(std::move(task)) {}

Work::Work(Status failure) : failure_(std::move(failure)) {}

Work::Work(Work&& other) noexcept = default;

Work& Work::operator=(Work&& other) noexcept {
  const Work replaced(std::move(*this));
  group_ = std::move(other.group_);
  task_ = std::move(other.task_);
  failure_ = std::move(other.failure_);
  return *this;
}

Work::~Work() {
  if (task_) group_->wait(*task_);
}

bool Work::test() const { return !task_ || group_->test(*task_); }

bool Work::done() const { return !task_ || group_->done(*task_); }

Status Work::wait() const {
  if (!task_) return failure_;
  group_->wait(*task_);
  return task_->status;
}

bool Work::wait_for(Seconds patience) const {
  return !task_ || group_->wait(*task_, to_duration(std::max(Seconds::zero(), patience)));
}

Result<Envelope> Work::envelope() const {
  SF_TRY(wait());
  if (!task_ || task_->kind != wire::Kind::recv)
    return Error(ErrorKind::invalid_argument, "only a receive has an envelope");
  return static_cast<const engine::Message&>(*task_).envelope;
}

bool Work::cancel() const {
  return task_ && wire::is_message(task_->kind) &&
         group_->cancel(static_cast<engine::Message&>(*task_));
}

Persistent::Persistent(std::shared_ptr<rank::Membership> group,
                       std::shared_ptr<const engine::Ties> ties, const Call& call)
    : group_(std::move(group)),
      ties_(std::move(ties)),
      call_(std::make_shared<const rank::KeptCall>(call)) {}

Status Persistent::run() const { return group_->run(call_->call, ties_); }

Work Persistent::start() const { return group_->start(call_->call, ties_); }

}  // namespace standfast
