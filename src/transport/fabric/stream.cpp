#include "transport/fabric/stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/try.hpp"

namespace standfast::transport::fabric {
namespace {

/// Takes what fits from the front of `from`.
void fill(Buffer& message, std::size_t largest, std::span<const std::byte>& from) {
  const std::size_t bytes = std::min(from.size(), largest - message.size);
  std::copy_n(from.data(), bytes, message.start + message.size);
  message.size += bytes;
  from = from.subspan(bytes);
}

}  // namespace

std::optional<Key> Stream::addressee(const Buffer& message) {
  if (message.size < sizeof(Header)) return std::nullopt;
  Key to{};
  std::memcpy(&to, message.start, sizeof to);
  return to;
}

Stream::Stream(std::shared_ptr<Endpoint> endpoint, Key own)
    : endpoint_(std::move(endpoint)), own_(own) {}

Stream::~Stream() {
  for (Buffer* message : outbox_) endpoint_->give_back(message);
  for (Buffer* message : inbox_) {
    if (message != nullptr) endpoint_->give_back(message);
  }
}

Status Stream::aim(const std::string& peer, Key theirs) {
  const Result<fi_addr_t> reached = endpoint_->reach(peer);
  SF_TRY(reached);
  peer_ = reached.value();
  theirs_ = theirs;
  return {};
}

Buffer* Stream::begin_message() {
  Buffer* const message = endpoint_->take();
  if (message == nullptr) return nullptr;
  const Header header{theirs_, written_, credited_ = read_};
  std::memcpy(message->start, &header, sizeof header);
  message->size = sizeof header;
  return outbox_.emplace_back(message);
}

std::size_t Stream::write(std::span<const std::byte> first, std::span<const std::byte> second) {
  const std::size_t offered = first.size() + second.size();
  while (writable() && !(first.empty() && second.empty())) {
    Buffer* const message = begin_message();
    if (message == nullptr) break;
    ++written_;
    fill(*message, endpoint_->largest_message(), first);
    fill(*message, endpoint_->largest_message(), second);
    // The other end can start on it at once. A failure comes again with the owner's flush.
    if (outbox_.size() == 1) static_cast<void>(flush());
  }
  return offered - first.size() - second.size();
}

Status Stream::flush() {
  if (read_ - credited_ >= kWindow / 2) begin_message();
  while (!outbox_.empty()) {
    const Result<bool> taken = endpoint_->send(*outbox_.front(), peer_, own_);
    SF_TRY(taken);
    if (!taken.value()) break;
    outbox_.pop_front();
    ++sent_;
  }
  return {};
}

Status Stream::receive(Buffer* message) {
  Header header;
  std::memcpy(&header, message->start, sizeof header);
  ++received_;
  if (header.read - freed_ <= written_ - freed_) freed_ = header.read;  // Or it was overtaken.
  const bool bare = message->size == sizeof header;
  Buffer*& place = inbox_[header.number % kWindow];
  if (!bare && header.number - read_ < kWindow && place == nullptr) {
    place = message;
    return {};
  }
  endpoint_->give_back(message);
  if (bare) return {};
  return Error(ErrorKind::system, "a message came twice, or with no credit");
}

std::size_t Stream::read(std::span<std::byte> into) {
  std::size_t got = 0;
  while (got < into.size() && readable()) {
    Buffer*& message = inbox_[read_ % kWindow];
    const std::size_t bytes = std::min(into.size() - got, message->size - offset_);
    std::memcpy(into.data() + got, message->start + offset_, bytes);
    got += bytes;
    offset_ += bytes;
    if (offset_ < message->size) break;
    endpoint_->give_back(std::exchange(message, nullptr));
    offset_ = sizeof(Header);
    ++read_;
  }
  return got;
}

}  // namespace standfast::transport::fabric
