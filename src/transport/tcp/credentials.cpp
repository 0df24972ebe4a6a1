#include "transport/tcp/credentials.hpp"

#include <fmt/core.h>

#include "base/try.hpp"
#include "transport/tcp/key.hpp"
#include "transport/tcp/tls.hpp"

namespace standfast::transport::tcp {

Result<Credentials> Credentials::from_key(const std::string& key_file) {
  auto key = find_key(key_file);
  SF_TRY(key);
  return Credentials(Kind::key, std::move(key).value());
}

Result<Credentials> Credentials::from_certificates(const std::string& certificate,
                                                   const std::string& private_key,
                                                   const std::string& authority) {
  auto context = TlsContext::with_certificates(certificate, private_key, authority);
  SF_TRY(context);
  Credentials credentials(Kind::certificates, "");
  credentials.tls_ = std::move(context).value();
  return credentials;
}

Credentials Credentials::from_secret(const std::string& secret, bool encrypt) {
  return {encrypt ? Kind::encrypted : Kind::token, secret};
}

// The prefixes keep any token from being the key for TLS.
std::string Credentials::sign(std::string_view text) const {
  return hmac(secret_, std::string("token:").append(text));
}

Result<std::shared_ptr<const TlsContext>> Credentials::tls() {
  if (!tls_) {
    auto context = TlsContext::with_key(hmac(secret_, "tls"));
    SF_TRY(context);
    tls_ = std::move(context).value();
  }
  return tls_;
}

std::string make_secret() {
  std::string secret;
  for (const char byte : random_bytes(32)) {
    secret += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return secret;
}

}  // namespace standfast::transport::tcp
