#include "standfast/group.hpp"

#include <algorithm>
#include <utility>

#include "rank/runtime.hpp"

namespace standfast {

Work::Work(std::shared_ptr<rank::Runtime> runtime, std::unique_ptr<engine::Operation> operation)
    : runtime_(std::move(runtime)), operation_(std::move(operation)) {}

Work::Work(Work&& other) noexcept = default;

Work& Work::operator=(Work&& other) noexcept {
  const Work replaced(std::move(*this));
  runtime_ = std::move(other.runtime_);
  operation_ = std::move(other.operation_);
  return *this;
}

Work::~Work() {
  if (operation_) runtime_->wait(*operation_);
}

bool Work::test() const { return operation_->is_done() || runtime_->forked(); }

Status Work::wait() const {
  runtime_->wait(*operation_);
  return operation_->status;
}

bool Work::wait_for(Seconds patience) const {
  return runtime_->wait(*operation_, to_duration(std::max(Seconds::zero(), patience)));
}

Group::Group(std::shared_ptr<rank::Runtime> runtime) : runtime_(std::move(runtime)) {}

int Group::rank() const { return number(runtime_->place().rank); }

int Group::size() const { return static_cast<int>(runtime_->place().size); }

Status Group::run(const Call& call) {
  engine::Operation operation(wire::kind_of(call.kind), call, runtime_->place());
  return runtime_->run(operation);
}

Work Group::start(const Call& call) {
  auto operation =
      std::make_unique<engine::Operation>(wire::kind_of(call.kind), call, runtime_->place());
  operation->keep_label();
  runtime_->start(*operation);
  return {runtime_, std::move(operation)};
}

}  // namespace standfast
