#include "agent/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "os/system.hpp"

namespace standfast::agent {

using Json = nlohmann::ordered_json;

namespace {

/// How a wish is asked for, and the event and the words for its coming true.
struct WishWords {
  const char* verb;
  const char* event;
  const char* deed;
};

// In the order of recovery::Wish. A dump and an exit are told as the job ends.
constexpr std::array<WishWords, 7> kWishes{{{"pause", "paused", "the job is paused"},
                                            {"continue", "continued", "the job goes on"},
                                            {"migrate", "migrated", "the ranks have moved"},
                                            {"shrink", "shrunk", "the job has shrunk"},
                                            {"grow", "grown", "the job has grown"},
                                            {"dump", nullptr, nullptr},
                                            {"exit", nullptr, nullptr}}};

// In the order of wire::Origin.
constexpr std::array kOrigins{"memory", "snapshot", "checkpoint"};

}  // namespace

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
  const auto tell_any = [this](const auto& news) { tell(news); };
  const Overloaded on_effect{[&](const recovery::Remove& news) {
                               if (!news.expected) fault(news, operations);
                             },
                             tell_any};
  std::visit(
      Overloaded{[&](const recovery::Effect& effect) { std::visit(on_effect, effect); }, tell_any},
      order);
}

void Journal::job(const std::string& name, const std::string& id, std::size_t ranks) {
  write("job", {{"name", name},
                {"id", id},
                {"ranks", ranks},
                {"host", os::host_name()},
                {"agent", ::getpid()}});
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

void Journal::tell(const recovery::Reported& news) {
  const auto& [rank, kind, text] = news.incident;
  relay_.say(text);
  write("reported", {{"rank", rank}, {"kind", name_of(kind)}, {"text", text}});
}

void Journal::tell(const recovery::Decided& decided) {
  if (decided.clean) return;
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

void Journal::tell(const recovery::Offer& offer) {
  std::vector<std::string_view> names;
  names.reserve(offer.strategies.size());
  for (const Strategy strategy : offer.strategies) names.push_back(name_of(strategy));
  write("offer", {{"id", offer.id}, {"strategies", names}});
}

void Journal::tell(const recovery::Resumed& news) {
  relay_.say(fmt::format("resuming from the checkpoint before step {}", number(news.step)));
  write("resumed", {{"step", news.step}});
}

void Journal::tell(const recovery::Chosen& news) {
  const char* by = news.by_orchestrator ? "orchestrator" : "policy";
  // The lines that follow show the usual two.
  if (news.by_orchestrator || news.strategy > Strategy::replace)
    relay_.say(fmt::format("the {} has chosen to {}", by, name_of(news.strategy)));
  write("strategy", {{"strategy", name_of(news.strategy)}, {"by", by}});
}

void Journal::tell(const recovery::Drop& news) {
  relay_.say(fmt::format("the job goes on without rank {}", number(news.rank)));
  write("dropped", {{"rank", news.rank}});
}

void Journal::tell(const recovery::Install& news) {
  const wire::Repair& repair = news.repair;
  const wire::Plan& plan = repair.plan;
  std::vector<Rank> targets = repair.members;
  Json step = plan.stamp.step;
  if (plan.origin == wire::Origin::memory) {
    std::erase_if(targets, [&](Rank rank) { return std::ranges::count(plan.sources, rank) > 0; });
    if (!targets.empty()) {
      relay_.say(fmt::format("repairing {} from {} at step {}", name_ranks(targets),
                             name_ranks(plan.sources), number(plan.stamp.step)));
    }
  } else if (plan.origin == wire::Origin::snapshot) {
    relay_.say(fmt::format("all ranks load the snapshot of step {}", number(plan.stamp.step)));
  } else {
    relay_.say("all ranks load a checkpoint");
    step = nullptr;  // The ranks find out which.
  }
  write("repair", {{"view", repair.view},
                   {"origin", kOrigins.at(number(plan.origin))},
                   {"step", step},
                   {"members", repair.members},
                   {"targets", targets},
                   {"sources", plan.sources}});
}

void Journal::tell(const recovery::Execute& news) {
  if (news.command.task == wire::Task::seal) sealed_ = news.command.plan.stamp.step;
}

void Journal::tell(const recovery::Granted& news) {
  const WishWords& words = kWishes.at(number(news.wish));
  if (words.event == nullptr) return;
  relay_.say(fmt::format("{} before step {}", words.deed, number(news.step)));
  write(words.event, {{"step", news.step}});
}

void Journal::tell(const recovery::Denied& news) {
  const char* verb = kWishes.at(number(news.wish)).verb;
  relay_.say(fmt::format("cannot {}: {}", verb, news.reason));
  write("denied", {{"wish", verb}, {"reason", news.reason}});
}

void Journal::tell(const recovery::Recovered& recovery) {
  const double seconds = Seconds(recovery.since_fault).count();
  relay_.say(fmt::format("step {} committed {:.0f} ms after the {}", number(recovery.step),
                         seconds * 1000, recovery.planned ? "job was stopped" : "fault was found"));
  write("recovered",
        {{"step", recovery.step}, {"seconds", seconds}, {"planned", recovery.planned}});
}

void Journal::tell(const recovery::Unrepaired& news) {
  if (news.resumable) {
    dumped_ = true;
    write("dumped", {{"step", sealed_}, {"reason", news.cause.text}});
  } else if (news.gave_up) {
    write("gave_up", {{"reason", news.cause.text}});
  }
}

void Journal::host_joined(const membership::Applicant& host, bool announce) {
  if (announce) relay_.say(host.name() + " has joined the job");
  write("host_joined", {{"host", host.host.name}, {"agent", host.pid}});
}

void Journal::tell(const recovery::HostLost& loss) {
  relay_.say(loss.host.name() + " " + loss.cause);
  write("host_lost",
        {{"host", loss.host.host.name}, {"agent", loss.host.pid}, {"cause", loss.cause}});
}

void Journal::tell(const recovery::Drain& news) {
  relay_.say(news.host.name() + " " + news.reason);
  write("draining",
        {{"host", news.host.host.name}, {"agent", news.host.pid}, {"reason", news.reason}});
}

void Journal::drain_ended(const std::string& failure) {
  if (hushed_) return;
  relay_.say(failure.empty() ? "this host is drained" : "this host cannot drain: " + failure);
  write("drained", {{"ok", failure.empty()}, {"reason", failure}});
}

void Journal::controller(const membership::Applicant& host) {
  const HostId before = std::exchange(controller_, host.host.id);
  if (before == controller_) return;
  if (before != HostId{}) relay_.say(host.name() + " has taken over as the controller");
  write("controller", {{"host", host.host.name}, {"agent", host.pid}});
}

void Journal::straggler(const insight::Straggler& straggler, const membership::Holder& holder) {
  if (hushed_) return;
  const std::string text = membership::name(straggler.rank, holder) + " " + straggler.deed();
  relay_.say(text);
  write("straggler", {{"rank", straggler.rank},
                      {"pid", straggler.pid},
                      {"share", straggler.share},
                      {"text", text}});
}

void Journal::stalled(const std::string& account, Duration ago) {
  relay_.say(fmt::format("when a deadline passed, {:.0f} s ago:", Seconds(ago).count()));
  std::istringstream lines(account);
  for (std::string line; std::getline(lines, line);) relay_.say("  " + line);
  write("stalled", {{"seconds", Seconds(ago).count()}, {"account", account}});
}

void Journal::exit(int status, const std::string& reason) {
  if (status != 0) relay_.say((dumped_ ? "the job has stopped: " : "the job failed: ") + reason);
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
