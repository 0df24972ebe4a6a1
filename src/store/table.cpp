#include "store/table.hpp"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "store/shelf.hpp"

namespace standfast::store {
namespace {

using wire::Verb;

std::uint64_t bytes_of(const std::string& key, const std::string& value) {
  return kItemBytes + key.size() + value.size();
}

}  // namespace

std::vector<Reply> Table::serve(Rank client, const wire::Query& query) {
  std::vector<Reply> replies;
  if (query.verb == Verb::get) {
    waits_.push_back({client, query.id, query.key});
  } else if (query.verb == Verb::forget) {
    std::erase_if(waits_, [&](const Wait& w) { return w.client == client && w.id == query.id; });
  } else {
    replies.push_back({client, apply(query)});
  }
  answer_waits(replies);
  return replies;
}

std::vector<Reply> Table::fail_waits(const wire::Failure& cause) {
  if (!broken_) broken_ = cause;
  std::vector<Reply> replies;
  answer_waits(replies);
  return replies;
}

void Table::forget(Rank client) {
  std::erase_if(waits_, [&](const Wait& wait) { return wait.client == client; });
}

wire::Answer Table::apply(const wire::Query& query) {
  wire::Answer answer{.id = query.id};
  const auto entry = values_.find(query.key);
  const bool present = entry != values_.end();
  const std::string old = present ? entry->second : "";
  switch (query.verb) {
    case Verb::set:
      put(query.key, query.value, answer);
      break;
    case Verb::append:
      put(query.key, old + query.value, answer);
      break;
    case Verb::add:
      add(query, answer);
      break;
    case Verb::compare_set:
      answer.value = present ? old : query.expected;
      if (old == query.expected) put(query.key, answer.value = query.value, answer);
      break;
    case Verb::contains:
      answer.amount = present ? 1 : 0;
      break;
    case Verb::erase:
      if (present) bytes_ -= bytes_of(query.key, old);
      answer.amount = static_cast<std::int64_t>(values_.erase(query.key));
      break;
    case Verb::size:
      answer.amount = std::ssize(values_);
      break;
    default:
      answer.failure = {ErrorKind::invalid_argument, "the table has no such operation", {}};
  }
  return answer;
}

void Table::put(const std::string& key, std::string value, wire::Answer& answer) {
  const auto refuse = [&](std::string_view what, std::uint64_t limit) {
    answer.failure = {
        ErrorKind::invalid_argument, fmt::format("{} would pass {} bytes", what, limit), {}};
  };
  if (value.size() > limits::kValueBytes) return refuse("the value", limits::kValueBytes);
  const auto old = values_.find(key);
  const std::uint64_t others = bytes_ - (old != values_.end() ? bytes_of(key, old->second) : 0);
  if (others + bytes_of(key, value) > kTableBytes) return refuse("the table", kTableBytes);
  bytes_ = others + bytes_of(key, value);
  values_[key] = std::move(value);
}

void Table::add(const wire::Query& query, wire::Answer& answer) {
  const auto entry = values_.find(query.key);
  const std::string_view text = entry == values_.end() ? std::string_view("0") : entry->second;
  std::int64_t old = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), old);
  if (problem != std::errc{} || end != text.end() ||
      __builtin_add_overflow(old, query.amount, &answer.amount)) {
    answer.failure = {ErrorKind::invalid_argument, "the value or the sum is no 64-bit number", {}};
    return;
  }
  put(query.key, std::to_string(answer.amount), answer);
}

void Table::answer_waits(std::vector<Reply>& replies) {
  std::erase_if(waits_, [&](const Wait& wait) {
    if (const auto entry = values_.find(wait.key); entry != values_.end()) {
      replies.push_back({wait.client, {.id = wait.id, .value = entry->second}});
      return true;
    }
    if (broken_) replies.push_back({wait.client, {.id = wait.id, .failure = broken_}});
    return broken_.has_value();
  });
}

}  // namespace standfast::store
