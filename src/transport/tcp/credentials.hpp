#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "standfast/error.hpp"

namespace standfast::transport::tcp {

class TlsContext;

/// What proves that a process belongs to the job. Cheap to copy.
class Credentials {
 public:
  /// Both ends of a link must have the same. The values travel.
  enum class Kind : char { key = 'k', certificates = 'c', token = 't', encrypted = 'e' };

  /// For agents: TLS 1.3 with the key in `key_file`, or else STANDFAST_KEY, or else the one in the
  /// user's default key file, which is made on first use.
  static Result<Credentials> from_key(const std::string& key_file);
  /// For agents: TLS 1.3, and both sides show a certificate that `authority` has signed.
  static Result<Credentials> from_certificates(const std::string& certificate,
                                               const std::string& private_key,
                                               const std::string& authority);
  /// For data links: a token made from wire::Wiring::secret, and TLS too if `encrypt`.
  static Credentials from_secret(const std::string& secret, bool encrypt);

  [[nodiscard]] Kind kind() const { return kind_; }
  /// The HMAC of `text` under the key or secret.
  [[nodiscard]] std::string sign(std::string_view text) const;
  /// Made on first use, so that a process with no TLS link never sets TLS up.
  Result<std::shared_ptr<const TlsContext>> tls();

 private:
  Credentials(Kind kind, std::string secret) : kind_(kind), secret_(std::move(secret)) {}

  Kind kind_;
  std::string secret_;
  std::shared_ptr<const TlsContext> tls_;
};

/// For wire::Wiring::secret.
std::string make_secret();

}  // namespace standfast::transport::tcp
