#include "cli/status/serve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "base/try.hpp"
#include "cli/call.hpp"
#include "cli/pages.hpp"
#include "cli/status/formats.hpp"
#include "cli/status/http.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

/// A look serves every client for this long, so that the job is asked no more often.
constexpr Duration kFresh = std::chrono::milliseconds(500);
constexpr Duration kBetweenChecks = std::chrono::milliseconds(250);

/// What is served. Any thread may ask.
class Site {
 public:
  explicit Site(std::string job_id) : job_id_(std::move(job_id)) {}

  HttpReply get(const std::string& path) {
    if (path == "/") return {200, "text/html; charset=utf-8", std::string(status_page())};
    if (path != "/metrics" && path != "/status.json")
      return {.status = 404, .body = "there are only /, /metrics and /status.json\n"};
    const std::scoped_lock lock(mutex_);
    if (os::monotonic_time() >= stale_at_) look();
    return path == "/metrics" ? metrics_ : json_;
  }

 private:
  void look() {
    const Result<insight::Picture> picture = look_at(job_id_, insight::Detail::operations);
    metrics_ = {200, "text/plain; version=0.0.4; charset=utf-8",
                status_metrics(picture.ok() ? &picture.value() : nullptr)};
    json_ = picture.ok() ? HttpReply{200, "application/json", status_json(picture.value())}
                         : HttpReply{.status = 503, .body = why_not(picture.error())};
    stale_at_ = os::monotonic_time() + kFresh;
  }

  /// The error for a missing job names the user's other jobs, which are no client's business.
  static std::string why_not(const Error& error) {
    return error.kind() == ErrorKind::not_found ? "the job cannot be reached\n"
                                                : error.message() + '\n';
  }

  std::string job_id_;
  std::mutex mutex_;
  Duration stale_at_{};
  HttpReply metrics_;
  HttpReply json_;
};

/// It costs the agent nothing, and holds for one that is stopped.
bool is_here(const std::string& job_id) {
  const Result<std::vector<agent::Nameplate>> plates = agent::Nameplate::list();
  return !plates.ok() || std::ranges::count(plates.value(), job_id, &agent::Nameplate::job_id) > 0;
}

}  // namespace

Status serve_status(const std::string& job_id, const wire::Address& address) {
  Site site(job_id);
  const Result<std::unique_ptr<HttpServer>> server =
      HttpServer::start(address, [&](const std::string& path) { return site.get(path); });
  SF_TRY(server);
  fmt::print(stderr, "standfast: the job's status is at {}{}\n", server.value()->url(),
             server.value()->on_loopback() ? "" : " for anyone who can reach this machine");
  while (is_here(job_id)) {
    if (server.value()->failed()) return Error(ErrorKind::system, "cannot accept connections");
    std::this_thread::sleep_for(kBetweenChecks);
  }
  return {};
}

}  // namespace standfast::cli
