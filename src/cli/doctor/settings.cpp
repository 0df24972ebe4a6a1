// What the environment says: the job's credentials, and variables that nothing reads.

#include <cstdlib>
#include <filesystem>

#include "cli/doctor/checks.hpp"
#include "launch/misspelt.hpp"
#include "os/system.hpp"
#include "transport/tcp/credentials.hpp"
#include "transport/tcp/key.hpp"

namespace standfast::cli::doctor {
namespace {

namespace tcp = transport::tcp;

std::string setting(const char* name) { return os::variable(name).value_or(""); }

template <typename Value>
Finding judge(const char* name, const Result<Value>& read, const std::string& source) {
  if (read.ok()) return {name, State::ok, "in " + source};
  return {name, State::warning, read.error().message(),
          "Until that is mended, no job on several hosts can start."};
}

/// In the order in which a job looks. Unlike a job, it makes no key.
Finding check_credentials() {
  if (const std::string own = setting("STANDFAST_TLS_CERT"); !own.empty()) {
    return judge("certificate",
                 tcp::Credentials::from_certificates(own, setting("STANDFAST_TLS_KEY"),
                                                     setting("STANDFAST_TLS_CA")),
                 own);
  }
  if (const std::string file = setting("STANDFAST_KEY_FILE"); !file.empty())
    return judge("key", tcp::find_key(file), file);
  if (std::getenv("STANDFAST_KEY") != nullptr)
    return judge("key", tcp::find_key(""), "STANDFAST_KEY");
  const Result<std::string> file = tcp::default_key_file();
  if (!file.ok()) return judge("key", file, "");
  if (std::error_code ignored; std::filesystem::exists(file.value(), ignored))
    return judge("key", tcp::find_key(file.value()), file.value());
  return {"key", State::absent, "the first job on several hosts will make " + file.value(),
          "If the hosts share no home folder, give them all one STANDFAST_KEY or key file."};
}

}  // namespace

Findings check_settings() {
  Findings findings{check_credentials()};
  const std::vector<launch::Misspelt> misspelt = launch::find_misspelt(os::own_environment());
  if (misspelt.empty()) findings.push_back({"variables", State::ok, "none is misspelt"});
  for (const launch::Misspelt& each : misspelt) {
    findings.push_back({"variables", State::warning, each.text(),
                        "Rename it or unset it. Each flag of `standfast run` has a variable."});
  }
  return findings;
}

}  // namespace standfast::cli::doctor
