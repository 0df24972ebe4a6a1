#include "engine/tally.hpp"

namespace standfast::engine {

Tally::Reading Tally::read() const {
  const std::scoped_lock lock(mutex_);
  return {value_, errors_};
}

std::optional<Status> Tally::outcome(std::uint64_t threshold) const {
  const std::scoped_lock lock(mutex_);
  if (value_ >= threshold) return Status();
  if (const Error* error = trouble()) return *error;
  return std::nullopt;
}

void Tally::add(std::uint64_t amount) {
  const std::scoped_lock lock(mutex_);
  value_.store(value_ + amount, std::memory_order_relaxed);
  announce();
}

void Tally::count(const Status& status, std::atomic<bool>* done) {
  const std::scoped_lock lock(mutex_);
  if (status.ok()) {
    value_.store(value_ + 1, std::memory_order_relaxed);
  } else if (errors_++ == 0) {
    first_error_ = status.error();
  }
  if (done != nullptr) done->store(true, std::memory_order_release);
  announce();
}

void Tally::set(Reading reading) {
  const std::scoped_lock lock(mutex_);
  value_ = reading.value;
  errors_ = reading.errors;
  if (errors_ == 0) {
    first_error_.reset();
  } else if (!first_error_) {
    first_error_.emplace(ErrorKind::aborted, "an operation had failed before a repair");
  }
  announce();
}

void Tally::doom(const void* source, const Error& cause) {
  const std::scoped_lock lock(mutex_);
  dooms_.emplace(source, cause);
  announce();
}

void Tally::absolve(const void* source) {
  const std::scoped_lock lock(mutex_);
  dooms_.erase(source);
  announce();
}

std::uint64_t Tally::next_age() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

void Tally::watch(Watch watch, Watcher watcher) {
  const std::scoped_lock lock(mutex_);
  watchers_[watch] = std::move(watcher);
  announce();
}

bool Tally::unwatch(Watch watch) {
  const std::scoped_lock lock(mutex_);
  return watchers_.erase(watch) > 0;
}

const Error* Tally::trouble() const {
  if (first_error_) return &*first_error_;
  return dooms_.empty() ? nullptr : &dooms_.begin()->second;
}

void Tally::announce() {
  const Error* error = trouble();
  troubled_.store(error != nullptr, std::memory_order_relaxed);
  while (!watchers_.empty()) {
    const auto first = watchers_.begin();
    if (first->first.first <= value_) {
      first->second({});
    } else if (error != nullptr) {
      first->second(*error);
    } else {
      return;
    }
    watchers_.erase(first);
  }
}

}  // namespace standfast::engine
