#include "engine/exposure.hpp"

#include <utility>

#include "base/limits.hpp"

namespace standfast::engine {

Exposure::Visit::~Visit() {
  if (noted_ > 0) exposure_.arrived_->add(noted_);
  if (landed_ > 0 && exposure_.counter_) exposure_.counter_->add(landed_);
}

std::optional<std::span<std::byte>> Exposure::Visit::reach(std::uint64_t offset,
                                                           std::uint64_t bytes) const {
  const std::span all(static_cast<std::byte*>(exposure_.memory_.data), exposure_.memory_.bytes());
  if (exposure_.closed_ || offset > all.size() || bytes > all.size() - offset) return std::nullopt;
  return all.subspan(offset, bytes);
}

bool Exposure::Visit::takes_notices() const { return exposure_.notices_.size() < limits::kNotices; }

void Exposure::Visit::note(const Notice& notice) {
  exposure_.notices_.push_back(notice);
  ++noted_;
}

void Exposure::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  if (counter_) counter_->absolve(this);
  arrived_->doom(this, {ErrorKind::invalid_argument, "the window is closed"});
}

std::optional<Notice> Exposure::take_notice() {
  const std::scoped_lock lock(mutex_);
  if (notices_.empty()) return std::nullopt;
  const Notice first = notices_.front();
  notices_.pop_front();
  ++taken_;
  return first;
}

std::deque<Notice> Exposure::untaken() {
  const std::scoped_lock lock(mutex_);
  return notices_;
}

void Exposure::restore(std::deque<Notice> untaken) {
  const std::scoped_lock lock(mutex_);
  taken_ += std::exchange(notices_, std::move(untaken)).size();
  arrived_->add(notices_.size());
}

void Exposure::doom(const Error& cause) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  if (counter_) counter_->doom(this, cause);
  arrived_->doom(this, cause);
}

void Exposure::renew() {
  const std::scoped_lock lock(mutex_);
  if (counter_) counter_->absolve(this);
  if (!closed_) arrived_->absolve(this);
}

void Exposures::add(std::uint64_t key, Entry entry) {
  const std::scoped_lock lock(mutex_);
  entries_[key] = std::move(entry);
}

void Exposures::remove(std::uint64_t key, Exposure& exposure) {
  exposure.close();
  const std::scoped_lock lock(mutex_);
  // After a repair, a new window may have the key of one that did not last.
  const auto found = entries_.find(key);
  if (found != entries_.end() && found->second.exposure.get() == &exposure) entries_.erase(found);
}

std::shared_ptr<Exposure> Exposures::find(std::uint64_t key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second.exposure : nullptr;
}

bool Exposures::any() const {
  const std::scoped_lock lock(mutex_);
  return !entries_.empty();
}

std::map<std::uint64_t, std::shared_ptr<Exposure>> Exposures::lasting() const {
  std::map<std::uint64_t, std::shared_ptr<Exposure>> found;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (entry.lasting) found.emplace(key, entry.exposure);
  }
  return found;
}

void Exposures::doom(std::uint64_t home, const Error& cause) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (entry.home == home) entry.exposure->doom(cause);
  }
}

void Exposures::renew() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (!entry.lasting) entry.exposure->close();
    entry.exposure->renew();
  }
  std::erase_if(entries_, [](const auto& entry) { return !entry.second.lasting; });
}

}  // namespace standfast::engine
