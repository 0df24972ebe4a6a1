#include "standfast/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "rank/runtime.hpp"

namespace standfast {
namespace {

using wire::Verb;

struct Request {
  Verb verb = Verb::get;
  std::string_view key{};
  std::string_view value{};
  std::string_view expected{};
  std::int64_t amount = 0;
  Duration timeout = kForever;  ///< Only a get waits for more than the agent.
};

Result<wire::Answer> ask(rank::Runtime& runtime, const Request& request) {
  if (request.key.size() > limits::kKeyBytes ||
      std::max(request.value.size(), request.expected.size()) > limits::kValueBytes) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("a key of the table has at most {} bytes, and a value {}",
                             limits::kKeyBytes, limits::kValueBytes));
  }
  Result<wire::Answer> answer =
      runtime.ask({0, request.verb, std::string(request.key), std::string(request.value),
                   std::string(request.expected), request.amount},
                  request.timeout);
  if (answer.ok()) return answer;
  const Error& error = answer.error();
  return Error(error.kind(),
               fmt::format("key \"{}\" of the table: {}", request.key, error.message()),
               error.ranks());
}

Status status_of(const Result<wire::Answer>& answer) {
  SF_TRY(answer);
  return {};
}

Result<std::string> text_of(Result<wire::Answer> answer) {
  SF_TRY(answer);
  return std::move(answer.value().value);
}

template <typename Number>
Result<Number> amount_of(const Result<wire::Answer>& answer) {
  SF_TRY(answer);
  return static_cast<Number>(answer.value().amount);
}

}  // namespace

Table::Table(std::shared_ptr<rank::Runtime> runtime) : runtime_(std::move(runtime)) {}

Status Table::set(std::string_view key, std::string_view value) {
  return status_of(ask(*runtime_, {Verb::set, key, value}));
}

Status Table::append(std::string_view key, std::string_view value) {
  return status_of(ask(*runtime_, {Verb::append, key, value}));
}

Result<std::string> Table::get(std::string_view key, std::optional<Seconds> timeout) {
  const Duration limit =
      timeout ? to_duration(std::max(Seconds::zero(), *timeout)) : runtime_->timeout();
  // A deadline is for a key that is missing, however short it is: not for the agent's answer.
  const Result<bool> present = contains(key);
  SF_TRY(present);
  return text_of(ask(
      *runtime_, {.key = key, .timeout = present.value() ? limit + runtime_->timeout() : limit}));
}

Result<std::int64_t> Table::add(std::string_view key, std::int64_t amount) {
  return amount_of<std::int64_t>(ask(*runtime_, {.verb = Verb::add, .key = key, .amount = amount}));
}

Result<std::string> Table::compare_set(std::string_view key, std::string_view expected,
                                       std::string_view desired) {
  return text_of(ask(*runtime_, {Verb::compare_set, key, desired, expected}));
}

Result<bool> Table::contains(std::string_view key) {
  return amount_of<bool>(ask(*runtime_, {Verb::contains, key}));
}

Result<bool> Table::erase(std::string_view key) {
  return amount_of<bool>(ask(*runtime_, {Verb::erase, key}));
}

Result<std::int64_t> Table::size() { return amount_of<std::int64_t>(ask(*runtime_, {Verb::size})); }

}  // namespace standfast
