#include "agent/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "os/system.hpp"

namespace standfast::agent {

using Json = nlohmann::ordered_json;

struct Journal::Fields {
  Fields(Json::initializer_list_t pairs) : json(Json::object(pairs)) {}
  Json json;
};

Result<os::Fd> Journal::create_file(const std::string& path, bool shared) {
  if (path.empty()) return os::Fd();
  os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE));
  struct stat facts{};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0)
    return os::failure("write events to '" + path + "'");
  if (!S_ISREG(facts.st_mode)) return file;
  // Hosts that share a folder are often given the same flags, and must not empty each other's file.
  if (shared && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return create_file(fmt::format("{}.{}.{}", path, os::host_name(), ::getpid()), false);
  if (::ftruncate(file.get(), 0) != 0) return os::failure("empty '" + path + "'");
  return file;
}

void Journal::note(const recovery::Order& order, const std::vector<std::string>& operations) {
  if (hushed_) return;
  const Overloaded on_effect{[&](const recovery::Warn& news) { warning(news.text); },
                             [&](const recovery::Remove& news) {
                               if (!news.expected) fault(news, operations);
                             },
                             [&](const recovery::Decided& news) {
                               if (!news.clean) decision(news);
                             },
                             [&](const recovery::Install& news) { repair(news.repair); },
                             [&](const recovery::Recovered& news) { recovered(news); },
                             [&](const recovery::Unrepaired& news) {
                               if (news.gave_up) write("gave_up", {{"reason", news.cause.text}});
                             },
                             [](const auto&) {}};
  std::visit(
      Overloaded{[&](const recovery::Effect& effect) { std::visit(on_effect, effect); },
                 [&](const recovery::HostJoined& news) { host_joined(news.host, true); },
                 [&](const recovery::HostLost& news) { host_lost(news); }, [](const auto&) {}},
      order);
}

void Journal::started(Rank rank, int pid) { write("started", {{"rank", rank}, {"pid", pid}}); }

void Journal::spare_ready(int pid) { write("spare_ready", {{"pid", pid}}); }

void Journal::spare_lost(const std::string& cause) {
  if (!hushed_) warning("a spare " + cause);
}

void Journal::injected(Rank rank, int pid, const std::string& fault) {
  write("injected", {{"rank", rank}, {"pid", pid}, {"fault", fault}});
}

void Journal::fault(const recovery::Remove& removal, const std::vector<std::string>& operations) {
  relay_.say(membership::name(removal.rank, removal.holder) + " " + removal.fault.cause);
  write("fault", {{"rank", removal.rank},
                  {"pid", removal.holder.pid},
                  {"cause", removal.fault.cause},
                  {"operations", operations}});
}

void Journal::decision(const recovery::Decided& decided) {
  const wire::Verdict& verdict = decided.verdict;
  write("decision", {{"view", decided.view},
                     {"group", verdict.group},
                     {"cut", verdict.cut},
                     {"ranks", verdict.cause.culprits},
                     {"error", verdict.cause.text}});
}

void Journal::replaced(Rank rank, int pid, bool warm) {
  relay_.say(fmt::format("rank {} goes to {} (pid {})", number(rank),
                         warm ? "a warm spare" : "a new process", pid));
  write("replaced", {{"rank", rank}, {"pid", pid}, {"warm", warm}});
}

void Journal::repair(const wire::Repair& repair) {
  std::vector<Rank> targets;
  for (std::size_t rank = 0; rank < repair.layout.sites.size(); ++rank) {
    if (std::ranges::count(repair.sources, rank_at(rank)) == 0) targets.push_back(rank_at(rank));
  }
  if (!targets.empty()) {
    relay_.say(fmt::format("repairing {} from {} at step {}", name_ranks(targets),
                           name_ranks(repair.sources), number(repair.step)));
  }
  write("repair", {{"view", repair.view},
                   {"step", repair.step},
                   {"targets", targets},
                   {"sources", repair.sources}});
}

void Journal::recovered(const recovery::Recovered& recovery) {
  const double seconds = Seconds(recovery.since_fault).count();
  relay_.say(fmt::format("step {} committed {:.0f} ms after the fault was found",
                         number(recovery.step), seconds * 1000));
  write("recovered", {{"step", recovery.step}, {"seconds", seconds}});
}

void Journal::host_joined(const membership::Applicant& host, bool announce) {
  if (announce) relay_.say(host.name() + " has joined the job");
  write("host_joined", {{"host", host.host.name}, {"agent", host.pid}});
}

void Journal::host_lost(const recovery::HostLost& loss) {
  relay_.say(loss.host.name() + " " + loss.cause);
  write("host_lost",
        {{"host", loss.host.host.name}, {"agent", loss.host.pid}, {"cause", loss.cause}});
}

void Journal::controller(const membership::Applicant& host) {
  const HostId before = std::exchange(controller_, host.host.id);
  if (before == controller_) return;
  if (before != HostId{}) relay_.say(host.name() + " has taken over as the controller");
  write("controller", {{"host", host.host.name}, {"agent", host.pid}});
}

void Journal::exit(int status, const std::string& reason) {
  if (status != 0) relay_.say("the job failed: " + reason);
  write("exit", {{"status", status}, {"reason", reason}});
}

void Journal::warning(const std::string& text) {
  relay_.say("warning: " + text);
  write("warning", {{"text", text}});
}

void Journal::write(const char* event, const Fields& fields) {
  if (!file_.valid()) return;
  const Seconds now = std::chrono::system_clock::now().time_since_epoch();
  Json line{{"time", now.count()}, {"event", event}};
  line.update(fields.json);
  const Status written =
      os::write_all(file_.get(), line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
  if (written.ok()) return;
  relay_.say("warning: the events file ends here: " + written.error().message());
  file_ = os::Fd();
}

}  // namespace standfast::agent
