#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>

#include "transport/scratch.hpp"

namespace standfast::transport::tcp {

/// A new key and its certificate, as PEM files. Without an issuer it is an authority.
class Certificate {
 public:
  explicit Certificate(const Scratch& scratch, const Certificate* issuer = nullptr,
                       long valid_seconds = 3600) {
    const std::string name = os::random_name();
    X509* own = certificate_.get();
    X509_set_version(own, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(own), -7200);
    X509_gmtime_adj(X509_getm_notAfter(own), valid_seconds);
    X509_set_pubkey(own, key_.get());
    X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_EXTENSION* role = X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints,
                                               issuer == nullptr ? "CA:TRUE" : "CA:FALSE");
    X509_add_ext(own, role, -1);
    X509_EXTENSION_free(role);
    const Certificate& signer = issuer == nullptr ? *this : *issuer;
    X509_set_issuer_name(own, X509_get_subject_name(signer.certificate_.get()));
    X509_sign(own, signer.key_.get(), EVP_sha256());

    file = scratch.path(name + ".pem");
    key_file = scratch.path(name + ".key");
    PEM_write_bio_X509(create(file).get(), own);
    PEM_write_bio_PrivateKey(create(key_file).get(), key_.get(), nullptr, nullptr, 0, nullptr,
                             nullptr);
  }

  std::string file;
  std::string key_file;

 private:
  static std::shared_ptr<BIO> create(const std::string& path) {
    return {BIO_new_file(path.c_str(), "w"), BIO_free};
  }

  std::shared_ptr<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate_{X509_new(), X509_free};
};

}  // namespace standfast::transport::tcp
