#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "transport/fabric/endpoint.hpp"

namespace standfast::transport::fabric {

/// The bytes of one link, both ways, as numbered messages. They may arrive in any order.
class Stream {
 public:
  /// Messages with bytes that the other end has yet to read. When full, `write` takes no more.
  static constexpr std::uint32_t kWindow = 64;

  /// Nothing, if it is no message of a stream.
  static std::optional<Key> addressee(const Buffer& message);

  Stream(std::shared_ptr<Endpoint> endpoint, Key own);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  Stream(Stream&&) = delete;
  Stream& operator=(Stream&&) = delete;
  ~Stream();

  [[nodiscard]] Endpoint& endpoint() const { return *endpoint_; }
  [[nodiscard]] fi_addr_t peer() const { return peer_; }
  /// Until then it can only receive.
  Status aim(const std::string& peer, Key theirs);

  std::size_t write(std::span<const std::byte> first, std::span<const std::byte> second);
  /// Offers the provider what it has not taken yet.
  Status flush();
  /// Takes the buffer, even if the other end has broken the rules.
  Status receive(Buffer* message);
  std::size_t read(std::span<std::byte> into);

  [[nodiscard]] bool readable() const { return inbox_[read_ % kWindow] != nullptr; }
  [[nodiscard]] bool writable() const { return written_ - freed_ < kWindow; }

  // These count all messages, also those that only give credit:
  [[nodiscard]] std::uint64_t made() const { return sent_ + outbox_.size(); }
  [[nodiscard]] std::uint64_t sent() const { return sent_; }
  [[nodiscard]] std::uint64_t received() const { return received_; }

 private:
  struct Header {
    Key to{};
    std::uint32_t number = 0;  ///< Among the messages with bytes.
    std::uint32_t read = 0;    ///< How many of those its sender has read.
  };

  Buffer* begin_message();

  std::shared_ptr<Endpoint> endpoint_;
  Key own_;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  Key theirs_{};

  std::deque<Buffer*> outbox_;
  std::uint32_t written_ = 0;  ///< These counts wrap.
  std::uint32_t freed_ = 0;
  std::uint64_t sent_ = 0;

  std::array<Buffer*, kWindow> inbox_{};  ///< By number.
  std::size_t offset_ = sizeof(Header);   ///< In the next message.
  std::uint32_t read_ = 0;
  std::uint32_t credited_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace standfast::transport::fabric
