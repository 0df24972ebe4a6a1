#include "rank/store_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "rank/patience.hpp"
#include "rank/waiting.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {
namespace {

bool is_over(const StoreClient::Call& call) { return call.answer && !call.answer->provisional; }

Duration deadline_of(const StoreClient::Call& call) {
  return call.answer ? call.deadlines.provisional : call.deadlines.silence;
}

}  // namespace

StoreClient::StoreClient(Link& link, wire::Layout layout, std::function<bool()> interrupted)
    : link_(link),
      interrupted_(std::move(interrupted)),
      layout_(std::make_shared<const wire::Layout>(std::move(layout))) {}

std::shared_ptr<const wire::Layout> StoreClient::layout() const {
  const std::scoped_lock lock(mutex_);
  return layout_;
}

Status StoreClient::put(const std::string& key, store::Item item) {
  store::Items items;
  items.emplace(key, std::move(item));
  const std::scoped_lock lock(putting_);
  SF_TRY(shelf_.merge(std::move(items)));
  uncommitted_.insert(key);
  return {};
}

std::optional<store::Item> StoreClient::own(const std::string& key) {
  const std::scoped_lock lock(putting_);
  const store::Item* item = shelf_.find(key);
  return item != nullptr ? std::optional(*item) : std::nullopt;
}

Result<std::shared_ptr<StoreClient::Call>> StoreClient::start_commit() {
  const std::scoped_lock lock(putting_);
  store::Commit commit;
  for (const std::string& key : uncommitted_) commit.items.emplace(key, shelf_.items().at(key));
  Result<std::shared_ptr<Call>> call = start({.body = std::move(commit)}, {});
  if (call.ok()) uncommitted_.clear();
  return call;
}

Result<std::shared_ptr<StoreClient::Call>> StoreClient::start(store::Request request,
                                                              Deadlines deadlines) {
  auto call = std::make_shared<Call>(Call{.deadlines = deadlines, .reading = os::monotonic_time()});
  {
    const std::scoped_lock lock(mutex_);
    if (closed_) return *closed_;
    // A commit is answered at once, and may be what the others are waiting for.
    if (calls_.size() >= kStoreRequests && !std::holds_alternative<store::Commit>(request.body)) {
      return Error(ErrorKind::invalid_argument,
                   fmt::format("this rank has {} fences and gets in flight, which is the limit",
                               kStoreRequests));
    }
    request.id = call->id = ++last_id_;
    calls_.emplace(call->id, call);
  }
  link_.send(wire::Parcel{wire::encode(request)});
  return call;
}

bool StoreClient::look(Call& call, Duration longest_gap) {
  if (is_over(call)) return true;
  const Duration reading = os::monotonic_time();
  call.spent += std::min(reading - std::exchange(call.reading, reading), longest_gap);
  if (closed_) {
    call.answer = {.failure = wire::to_failure(*closed_)};
  } else if (call.spent < deadline_of(call)) {
    return false;
  } else if (!call.answer) {
    const std::string text = "its host did not answer within " + name_duration(deadline_of(call));
    call.answer = {.failure = {{ErrorKind::timeout, text, {}}}};
  } else if (call.answer->failure && call.answer->failure->kind == ErrorKind::not_found) {
    call.answer->failure->text += " within " + name_duration(deadline_of(call));
  }
  call.answer->provisional = false;
  return true;
}

bool StoreClient::test(Call& call) {
  std::unique_lock lock(mutex_);
  if (!look(call, kForever)) return false;
  lock.unlock();
  drop(call);
  return true;
}

Result<store::Answer> StoreClient::wait(Call& call) {
  std::unique_lock lock(mutex_);
  Duration asked = os::monotonic_time();
  const Waiting waiting(link_.log().gauges, wire::Awaited::store, asked);
  // While the thread waits, a long gap means that the process was paused.
  for (Duration gap = kForever; !look(call, gap); gap = 5 * kLongestSleep) {
    news_.wait_for(lock, std::min(deadline_of(call) - call.spent, kLongestSleep));
    if (!interrupted_ || is_over(call) || os::monotonic_time() - asked < kLongestSleep) continue;
    asked = os::monotonic_time();
    lock.unlock();
    if (interrupted_()) return Error(ErrorKind::aborted, "the wait was interrupted");
    lock.lock();
  }
  lock.unlock();
  drop(call);
  return *call.answer;  // It changes no more.
}

void StoreClient::drop(const Call& call) {
  {
    const std::scoped_lock lock(mutex_);
    if (calls_.erase(call.id) == 0 || closed_) return;
  }
  link_.send(wire::Parcel{wire::encode(store::Request{call.id, store::Forget{}})});
}

bool StoreClient::receive(const wire::ToRank& message) {
  if (const auto* repair = std::get_if<wire::Repair>(&message)) {
    const std::scoped_lock lock(mutex_);
    layout_ = std::make_shared<const wire::Layout>(repair->layout);
  }
  const auto* parcel = std::get_if<wire::Parcel>(&message);
  if (parcel == nullptr) return false;
  Result<store::Answer> answer = wire::decode<store::Answer>(parcel->bytes);
  if (!answer.ok()) {
    close(answer.error());
    return true;
  }
  const std::scoped_lock lock(mutex_);
  const auto found = calls_.find(answer.value().id);
  if (found == calls_.end() || is_over(*found->second)) return true;
  found->second->answer = std::move(answer).value();
  if (is_over(*found->second)) calls_.erase(found);
  news_.notify_all();
  return true;
}

void StoreClient::close(const Error& cause) {
  const std::scoped_lock lock(mutex_);
  closed_ = cause;
  news_.notify_all();
}

}  // namespace standfast::rank
