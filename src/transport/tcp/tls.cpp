#include "transport/tcp/tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/check.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {
namespace {

constexpr std::string_view kIdentity = "standfast";
constexpr auto kIdentityBytes = static_cast<unsigned int>(kIdentity.size());
constexpr const char* kSuiteName = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> kSuite{0x13, 0x01};
constexpr std::size_t kReadAhead = 64 * 1024;

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// OpenSSL's clean-up at exit would pull it from under the threads that are still running.
void start_openssl() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

/// The first error is the cause of the others.
std::string take_reason() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "no reason given";
}

Error cannot(std::string_view action) {
  return {ErrorKind::invalid_argument, fmt::format("cannot {}: {}", action, take_reason())};
}

SSL_SESSION* session_from_key(SSL* ssl) {
  const std::string& key =
      static_cast<const TlsContext*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)))->key();
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr && SSL_SESSION_set1_master_key(session, octets(key), key.size()) == 1 &&
      SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, kSuite.data())) == 1 &&
      SSL_SESSION_set1_id_context(session, octets(kIdentity), kIdentityBytes) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** identity, std::size_t* size,
              SSL_SESSION** session) {
  *identity = octets(kIdentity);
  *size = kIdentityBytes;
  *session = session_from_key(ssl);
  return *session != nullptr ? 1 : 0;
}

int expect_key(SSL* ssl, const unsigned char* /*identity*/, std::size_t /*size*/,
               SSL_SESSION** session) {
  *session = session_from_key(ssl);
  return *session != nullptr ? 1 : 0;
}

int socket_of(BIO* bio) { return *static_cast<const int*>(BIO_get_data(bio)); }

/// A broken connection swallows the bytes, so that reading can still find the other end's reason.
int write_socket(BIO* bio, const char* data, int size) {
  BIO_clear_retry_flags(bio);
  const auto sent =
      send_some(socket_of(bio), std::as_bytes(std::span(data, static_cast<std::size_t>(size))));
  if (sent >= 0) return static_cast<int>(sent);
  if (errno == EPIPE || errno == ECONNRESET) return size;
  if (errno == EAGAIN) BIO_set_retry_write(bio);
  return -1;
}

int read_socket(BIO* bio, char* data, int size) {
  BIO_clear_retry_flags(bio);
  const auto got = receive_some(
      socket_of(bio), std::as_writable_bytes(std::span(data, static_cast<std::size_t>(size))));
  if (got < 0 && errno == EAGAIN) BIO_set_retry_read(bio);
  return static_cast<int>(got);
}

/// OpenSSL's own way to a socket raises SIGPIPE.
const BIO_METHOD* quiet_socket() {
  static const BIO_METHOD* const shared = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "standfast");
    SF_CHECK(method != nullptr);
    BIO_meth_set_write(method, write_socket);
    BIO_meth_set_read(method, read_socket);
    BIO_meth_set_ctrl(
        method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return method;
  }();
  return shared;
}

}  // namespace

std::string hmac(std::string_view key, std::string_view text) {
  start_openssl();
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned int size = 0;
  SF_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(text), text.size(),
                digest.data(), &size) != nullptr);
  return {digest.begin(), digest.begin() + size};
}

TlsContext::TlsContext(std::string key) : key_(std::move(key)), context_(nullptr, SSL_CTX_free) {
  start_openssl();
  context_.reset(SSL_CTX_new(TLS_method()));
  if (!context_) return;
  SSL_CTX_set_app_data(get(), this);
  SSL_CTX_set_min_proto_version(get(), TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(get(), kSuiteName);
  SSL_CTX_clear_options(get(), SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  SSL_CTX_set_num_tickets(get(), 0);
  SSL_CTX_set_session_cache_mode(get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(get(), 1);
  SSL_CTX_set_default_read_buffer_len(get(), kReadAhead);
  // With a key no authority is trusted, so a certificate cannot stand in for the key.
  SSL_CTX_set_verify(get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_session_id_context(get(), octets(kIdentity), kIdentityBytes);
}

Result<std::shared_ptr<const TlsContext>> TlsContext::with_key(std::string key) {
  std::shared_ptr<const TlsContext> context = std::make_shared<TlsContext>(std::move(key));
  if (context->get() == nullptr) return cannot("set up TLS");
  SSL_CTX_set_psk_use_session_callback(context->get(), offer_key);
  SSL_CTX_set_psk_find_session_callback(context->get(), expect_key);
  return context;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::with_certificates(
    const std::string& certificate, const std::string& private_key, const std::string& authority) {
  if (certificate.empty() || private_key.empty() || authority.empty()) {
    return Error(ErrorKind::invalid_argument, "--tls-cert, --tls-key and --tls-ca go together");
  }
  std::shared_ptr<const TlsContext> context = std::make_shared<TlsContext>("");
  SSL_CTX* settings = context->get();
  if (settings == nullptr) return cannot("set up TLS");
  ERR_clear_error();
  // Nobody is there to type a pass phrase.
  SSL_CTX_set_default_passwd_cb(settings, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(settings, certificate.c_str()) != 1) {
    return cannot("read a PEM certificate from " + certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(settings, private_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(settings) != 1) {
    return cannot(
        fmt::format("use {} as the unencrypted PEM private key of {}", private_key, certificate));
  }
  if (SSL_CTX_load_verify_file(settings, authority.c_str()) != 1) {
    return cannot("read an authority's PEM certificate from " + authority);
  }
  return context;
}

Tls::Tls(std::shared_ptr<const TlsContext> context, int socket, bool dialled)
    : context_(std::move(context)), socket_(socket), session_(SSL_new(context_->get())) {
  BIO* bio = session_ != nullptr ? BIO_new(quiet_socket()) : nullptr;
  if (bio == nullptr) {
    SSL_free(std::exchange(session_, nullptr));
    return;
  }
  BIO_set_data(bio, &socket_);
  BIO_set_init(bio, 1);
  SSL_set_bio(session_, bio, bio);
  dialled ? SSL_set_connect_state(session_) : SSL_set_accept_state(session_);
}

Tls::~Tls() { SSL_free(session_); }

bool Tls::shake_hands() {
  ERR_clear_error();
  return session_ != nullptr && went_on(SSL_do_handshake(session_));
}

std::size_t Tls::read(std::span<std::byte> into) {
  ERR_clear_error();
  std::size_t done = 0;
  std::size_t part = 0;
  while (done < into.size() &&
         went_on(SSL_read_ex(session_, &into[done], into.size() - done, &part))) {
    done += part;
  }
  return done;
}

std::size_t Tls::write(std::span<const std::byte> bytes) {
  ERR_clear_error();
  std::size_t done = 0;
  std::size_t part = 0;
  while (done < bytes.size() &&
         went_on(SSL_write_ex(session_, &bytes[done], bytes.size() - done, &part))) {
    done += part;
  }
  return done;
}

bool Tls::went_on(int outcome) {
  if (outcome == 1) return true;
  switch (SSL_get_error(session_, outcome)) {
    case SSL_ERROR_WANT_READ:
      halt_ = Halt::input;
      break;
    case SSL_ERROR_WANT_WRITE:
      halt_ = Halt::output;
      break;
    case SSL_ERROR_SSL: {
      halt_ = Halt::failed;
      trouble_ = take_reason();
      if (const long verdict = SSL_get_verify_result(session_); verdict != X509_V_OK) {
        trouble_ = X509_verify_cert_error_string(verdict);
      }
      break;
    }
    default:
      halt_ = Halt::ended;
      ERR_clear_error();
  }
  return false;
}

}  // namespace standfast::transport::tcp
