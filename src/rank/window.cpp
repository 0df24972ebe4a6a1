#include "standfast/window.hpp"

#include "base/try.hpp"
#include "rank/opening.hpp"
#include "standfast/group.hpp"

namespace standfast {
namespace {

using engine::Request;

void check(Request& request, const rank::Opening& opening, const rank::Membership& context) {
  if (const std::string_view obstacle = opening.obstacle(context); !obstacle.empty())
    request.refusal = obstacle;
}

bool put_now(const Access& access, const rank::Opening& opening, rank::Membership& context,
             const rank::Membership::Ties& ties) {
  return access.kind == Access::Kind::put && !access.options.timeout &&
         opening.obstacle(context).empty() && context.hasten(true, ties, [&](engine::Messenger& m) {
           return m.put_now(opening.shape(), access);
         });
}

}  // namespace

std::size_t Window::size(int rank) const { return opening_->size(rank); }

Status Window::run(const Access& access) const {
  if (put_now(access, *opening_, *context_, ties_)) return {};
  Request request(access, opening_->shape(), context_->place());
  check(request, *opening_, *context_);
  return context_->run(request, access.kind == Access::Kind::flush ? nullptr : ties_);
}

Work Window::start(const Access& access) const {
  auto request = std::make_unique<Request>(access, opening_->shape(), context_->place());
  check(*request, *opening_, *context_);
  return context_->start(std::move(request), access.kind == Access::Kind::flush ? nullptr : ties_);
}

Status Window::inject(Input data, int to, std::size_t offset, const WriteOptions& options) const {
  const Access put{Access::Kind::put, data, {}, to, offset, Op::sum, options};
  if (put_now(put, *opening_, *context_, ties_)) return {};
  Request request(put, opening_->shape(), context_->place());
  request.limit_to_inject();
  check(request, *opening_, *context_);
  return context_->run(request, ties_);
}

Status Window::flush(std::optional<int> rank, std::optional<Seconds> timeout) const {
  if (!rank) return opening_->flush(*context_, timeout);
  return run({.kind = Access::Kind::flush, .rank = *rank, .options = {.timeout = timeout}});
}

Result<Notice> Window::notice(std::optional<Seconds> timeout) const {
  for (;;) {  // Another thread may take the one that has come.
    const std::uint64_t next = opening_->exposure().next_notice();
    if (const std::optional<Notice> first = opening_->exposure().take_notice()) return *first;
    SF_TRY(opening_->notices().wait(next, timeout, "a notice"));
  }
}

Result<std::optional<Notice>> Window::try_notice() const {
  const std::uint64_t next = opening_->exposure().next_notice();
  if (!opening_->notices().wait_for(next, {})) return std::optional<Notice>();
  if (const std::optional<Notice> first = opening_->exposure().take_notice()) return first;
  SF_TRY(opening_->notices().outcome(next).value_or(Status()));
  return std::optional<Notice>();
}

Window Window::through(const Group& endpoint) const {
  opening_->fed_by(*endpoint.membership_);
  return {opening_, endpoint.membership_, endpoint.ties_};
}

Window Window::endpoint(const Counters& counters) const {
  return {opening_, context_, Group(context_, ties_).endpoint(counters).ties_};
}

Window Window::when(const Counter& counter, std::uint64_t threshold) const {
  return {opening_, context_, Group(context_, ties_).when(counter, threshold).ties_};
}

Status Window::close(const Options& options) const { return opening_->close(options); }

void Window::withdraw() const { opening_->withdraw(); }

}  // namespace standfast
