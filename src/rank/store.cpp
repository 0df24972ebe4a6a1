#include "standfast/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "rank/runtime.hpp"
#include "rank/store_client.hpp"
#include "store/names.hpp"

namespace standfast {
namespace {

using rank::StoreClient;
using Started = Result<std::shared_ptr<StoreClient::Call>>;

// A deadline is for a rank that is late, however short it is. Hosts have this much longer to
// answer.
constexpr Duration kGrace = std::chrono::seconds(5);
constexpr std::size_t kKeyShown = 80;  // Errors cut a longer key short.

Error about(std::string_view operation, const Error& error) {
  return {error.kind(), fmt::format("{} failed: {}", operation, error.message()), error.ranks()};
}

std::string name_key(std::string_view key) {
  return fmt::format("\"{}{}\"", key.substr(0, kKeyShown), key.size() > kKeyShown ? "..." : "");
}

Status check_usable(const rank::Runtime& runtime) {
  return runtime.forked() ? rank::Runtime::forked_error() : Status();
}

Result<Duration> limit_of(const rank::Runtime& runtime, std::optional<Seconds> timeout) {
  if (!timeout) return runtime.timeout();
  if (std::isnan(timeout->count()) || *timeout < Seconds::zero())
    return Error(ErrorKind::invalid_argument, "the timeout must be 0 or more");
  return to_duration(*timeout);
}

}  // namespace

/// What the copies of a PendingFence or a PendingGet share.
class rank::Errand {
 public:
  /// `start` may name the operation more exactly, and the rank that a silence is blamed on.
  template <typename Start>
  Errand(std::shared_ptr<Runtime> runtime, std::string name, Start start)
      : operation(std::move(name)),
        runtime_(std::move(runtime)),
        call_(runtime_->forked() ? Started(Runtime::forked_error()) : start(*this)) {}
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  Errand(Errand&&) = delete;
  Errand& operator=(Errand&&) = delete;
  ~Errand() {
    if (call_.ok() && !runtime_->forked()) runtime_->store().drop(*call_.value());
  }

  bool test() {
    return !call_.ok() || runtime_->forked() || runtime_->store().test(*call_.value());
  }

  Result<store::Answer> wait() {
    SF_TRY(check_usable(*runtime_));
    if (!call_.ok()) return about(operation, call_.error());
    Result<store::Answer> answer = runtime_->store().wait(*call_.value());
    if (!answer.ok()) return about(operation, answer.error());
    std::optional<wire::Failure>& failure = answer.value().failure;
    if (!failure) return answer;
    if (failure->kind == ErrorKind::timeout && failure->culprits.empty() && owner)
      failure->culprits = {*owner};
    return about(operation, wire::to_error(*failure));
  }

  std::string operation;
  std::optional<Rank> owner;

 private:
  std::shared_ptr<Runtime> runtime_;
  Started call_;
};

bool PendingFence::test() const { return errand_->test(); }

Status PendingFence::wait() const {
  SF_TRY(errand_->wait());
  return {};
}

bool PendingGet::test() const { return errand_->test(); }

Result<Value> PendingGet::wait() const {
  Result<store::Answer> answer = errand_->wait();
  SF_TRY(answer);
  const store::Item item = std::move(answer.value().item).value_or(store::Item{});
  return Value(item.form, item.type, std::string(item.data.view()));
}

Store::Store(std::shared_ptr<rank::Runtime> runtime) : runtime_(std::move(runtime)) {}

Status Store::put(std::string_view key, const Value& value, KeyScope scope) {
  SF_TRY(check_usable(*runtime_));
  const Status status = runtime_->store().put(
      std::string(key), {scope, value.form(), value.type(), store::Blob(value.data())});
  return status.ok() ? status : about("put of " + name_key(key), status.error());
}

Status Store::commit() {
  rank::Errand errand(runtime_, "commit",
                      [&](rank::Errand& /*self*/) { return runtime_->store().start_commit(); });
  SF_TRY(errand.wait());
  return {};
}

PendingFence Store::start_fence(const FenceOptions& options) {
  const auto start = [&](rank::Errand& errand) -> Started {
    const auto layout = runtime_->store().layout();
    Result<std::vector<Rank>> members = runtime_->groups().world()->members();
    if (!options.ranks.empty()) members = store::resolve(*layout, options.ranks);
    SF_TRY(members);
    errand.operation += " over " + name_ranks(members.value());
    if (!std::ranges::binary_search(members.value(), runtime_->rank()))
      return Error(ErrorKind::invalid_argument, "the caller is not one of its members");
    const Result<Duration> limit = limit_of(*runtime_, options.timeout);
    SF_TRY(limit);
    return runtime_->store().start(
        {.body = store::Fence{std::move(members).value(), options.collect, limit.value()},
         .replaying = runtime_->setup().replaying()},
        {.provisional = limit.value() + kGrace});
  };
  return PendingFence(std::make_shared<rank::Errand>(runtime_, "fence", start));
}

PendingGet Store::start_get(Who owner, std::string_view key, std::optional<Seconds> timeout) {
  const auto start = [&](rank::Errand& errand) -> Started {
    StoreClient& client = runtime_->store();
    const auto layout = client.layout();
    const Result<Rank> rank = store::resolve_one(*layout, owner);
    SF_TRY(rank);
    errand.owner = rank.value();
    errand.operation += fmt::format(" from rank {} (host {})", number(rank.value()),
                                    layout->host_of(rank.value()).name);
    SF_TRY(store::check_key(key));
    const Result<Duration> limit = limit_of(*runtime_, timeout);
    SF_TRY(limit);
    store::Get get{rank.value(), std::string(key)};
    if (auto item = get.owner == runtime_->rank() ? client.own(get.key) : std::nullopt) {
      return std::make_shared<StoreClient::Call>(
          StoreClient::Call{.answer = store::Answer{.item = std::move(item)}});
    }
    return client.start({.body = std::move(get), .replaying = runtime_->setup().replaying()},
                        {limit.value(), limit.value() + kGrace});
  };
  return PendingGet(std::make_shared<rank::Errand>(runtime_, "get of " + name_key(key), start));
}

Result<Extent> Store::extent(std::optional<int> space) const {
  SF_TRY(check_usable(*runtime_));
  return store::extent_of(*runtime_->store().layout(), runtime_->rank(), space);
}

Result<Location> Store::locate(Who who) const {
  SF_TRY(check_usable(*runtime_));
  const auto layout = runtime_->store().layout();
  const Result<Rank> rank = store::resolve_one(*layout, who);
  SF_TRY(rank);
  return store::location_of(*layout, rank.value());
}

}  // namespace standfast
