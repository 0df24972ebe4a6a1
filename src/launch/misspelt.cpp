#include "launch/misspelt.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <sstream>
#include <string_view>

#include "base/spelling.hpp"

namespace standfast::launch {
namespace {

constexpr std::string_view kPrefix = "STANDFAST_";

// One for each flag of `standfast run`, and then those that no flag stands for.
constexpr const char* kSettings =
    "BIND_TO CHECKPOINT_DIR CHECKPOINT_EVERY CHECKPOINT_KEEP ENCRYPT EVENTS FAIL_FAST FORK_RANKS "
    "GRACE HEARTBEAT_TIMEOUT INJECT INTERFACE JOIN_TIMEOUT KEY_FILE LOCAL_ADDR MASTER_ADDR "
    "MASTER_PORT MAX_RESTARTS MIGRATE_STRAGGLERS MIN_RANKS MODULE MONITOR_INTERVAL NAME NNODES "
    "NODE_RANK NO_PYTHON NPROC_PER_NODE ORCHESTRATOR ORCHESTRATOR_TIMEOUT RANKS RDZV_BACKEND "
    "RDZV_CONF RDZV_ENDPOINT RDZV_ID REJOIN_TIMEOUT ROLE SERVE SPARES STANDALONE STANDBY "
    "START_METHOD TIMEOUT TLS_CA TLS_CERT TLS_KEY TRANSPORT VERIFY_EVERY "
    "FABRIC_LIBRARY KEY PMIX_LIBRARY PYTHON SUPERVISE";
constexpr const char* kInternal = "AGENT DRILL JOB_ID REPLACEMENT WORKER";

std::vector<std::string> words_of(const char* text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool is_internal(const std::string& suffix) {
  return suffix.starts_with("TEST_") || suffix.starts_with("ANNOUNCED_") ||
         std::ranges::count(words_of(kInternal), suffix) > 0;
}

/// A pod gets NAME_SERVICE_HOST, NAME_SERVICE_PORT..., NAME_PORT=tcp://... and NAME_PORT_80_TCP...
/// for each service, and a service's name may begin with "standfast".
bool is_of_kubernetes(std::string_view name, std::string_view value) {
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  constexpr std::string_view kPort = "_PORT_";
  const std::size_t port = name.rfind(kPort);
  const std::string_view rest =
      port == std::string_view::npos ? "" : name.substr(port + kPort.size());
  return has(name, "_SERVICE_") || (name.ends_with("_PORT") && has(value, "://")) ||
         (!rest.empty() && std::isdigit(static_cast<unsigned char>(rest.front())) != 0);
}

}  // namespace

std::string Misspelt::text() const {
  return name + " is no setting, and is ignored" +
         (meant.empty() ? "" : "; did you mean " + meant + "?");
}

std::vector<Misspelt> find_misspelt(const os::Environment& environment) {
  const std::vector<std::string> settings = words_of(kSettings);
  std::vector<Misspelt> found;
  for (const auto& [name, value] : environment) {
    if (value.empty() || plain(name.substr(0, kPrefix.size())) != plain(kPrefix)) continue;
    const std::string suffix = name.substr(kPrefix.size());
    const bool known = std::ranges::count(settings, suffix) > 0 || is_internal(suffix);
    if ((known && name.starts_with(kPrefix)) || is_of_kubernetes(name, value)) continue;
    const std::string* meant = nearest(suffix, settings);
    found.push_back({name, meant == nullptr ? "" : std::string(kPrefix) + *meant});
  }
  return found;
}

void warn_of_misspelt() {
  for (const Misspelt& each : find_misspelt(os::own_environment()))
    static_cast<void>(os::write_all(STDERR_FILENO, "standfast: warning: " + each.text() + "\n"));
}

}  // namespace standfast::launch
