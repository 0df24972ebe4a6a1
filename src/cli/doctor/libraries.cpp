#include <openssl/crypto.h>

#include "cli/doctor/checks.hpp"
#include "launch/pmix.hpp"
#include "transport/tcp/credentials.hpp"

namespace standfast::cli::doctor {
namespace {

Finding check_openssl() {
  const std::string version = ::OpenSSL_version(OPENSSL_VERSION);
  const auto tls = transport::tcp::Credentials::from_secret("a trial", true).tls();
  if (tls.ok()) return {"OpenSSL", State::ok, version};
  return {"OpenSSL", State::warning, version + ": " + tls.error().message(),
          "A job on several hosts needs TLS 1.3: check OPENSSL_CONF and the system's policy."};
}

Finding check_pmix() {
  const Status loaded = launch::load_pmix();
  if (loaded.ok()) return {"libpmix", State::ok, "loaded"};
  return {"libpmix", State::absent, loaded.error().message(),
          "For mpirun on several hosts, build with libpmix-dev, and install libpmix2 or name the "
          "file in STANDFAST_PMIX_LIBRARY."};
}

}  // namespace

Findings check_libraries() {
  Findings findings{check_openssl(), check_pmix()};
  for (const Finding& each : check_python()) findings.push_back(each);
  return findings;
}

}  // namespace standfast::cli::doctor
