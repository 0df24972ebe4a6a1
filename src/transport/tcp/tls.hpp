// All that is asked of OpenSSL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "standfast/error.hpp"

struct ssl_st;      // NOLINT(readability-identifier-naming)
struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)

namespace standfast::transport::tcp {

/// With SHA-256.
std::string hmac(std::string_view key, std::string_view text);

/// Settings for TLS 1.3, for both ends of a link.
class TlsContext {
 public:
  /// The key is an external pre-shared key, used together with an ephemeral key exchange.
  static Result<std::shared_ptr<const TlsContext>> with_key(std::string key);
  static Result<std::shared_ptr<const TlsContext>> with_certificates(const std::string& certificate,
                                                                     const std::string& private_key,
                                                                     const std::string& authority);
  explicit TlsContext(std::string key);

  [[nodiscard]] ssl_ctx_st* get() const { return context_.get(); }
  /// Empty with certificates.
  [[nodiscard]] const std::string& key() const { return key_; }

 private:
  std::string key_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// TLS on one non-blocking socket, which it does not own.
class Tls {
 public:
  /// Why a call did less than it was asked to.
  enum class Halt : std::uint8_t {
    input,   ///< It waits for bytes.
    output,  ///< It waits for room.
    ended,   ///< The connection has.
    failed,  ///< TLS has, and `trouble` says why.
  };

  Tls(std::shared_ptr<const TlsContext> context, int socket, bool dialled);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  Tls(Tls&&) = delete;
  Tls& operator=(Tls&&) = delete;
  ~Tls();

  /// True once it is complete.
  bool shake_hands();
  std::size_t read(std::span<std::byte> into);
  std::size_t write(std::span<const std::byte> bytes);

  [[nodiscard]] Halt halt() const { return halt_; }
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  bool went_on(int outcome);

  std::shared_ptr<const TlsContext> context_;
  int socket_;
  ssl_st* session_;
  Halt halt_ = Halt::failed;
  std::string trouble_ = "there is no memory for TLS";
};

}  // namespace standfast::transport::tcp
