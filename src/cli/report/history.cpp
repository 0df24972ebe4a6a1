#include "cli/report/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/try.hpp"

namespace standfast::cli::report {
namespace {

/// Every host writes these, and no two in a job are alike, so they show how the clocks differ.
constexpr auto kLandmarks =
    std::to_array<std::string_view>({"fault", "decision", "repair", "recovered"});
/// Every host writes these too.
constexpr auto kCommon = std::to_array<std::string_view>(
    {"reported", "offer", "resumed", "strategy", "dropped", "paused", "continued", "migrated",
     "shrunk", "grown", "denied", "draining", "dumped", "host_joined", "host_lost", "controller",
     "gave_up", "straggler", "warning"});
/// Each host has its own values of these.
constexpr auto kOwnFields = std::to_array<std::string_view>({"operations", "seconds"});

constexpr std::size_t kLeastLandmarks = 3;
constexpr double kLeastSkew = 0.1;  // Seconds. Less may be the time that news takes.
constexpr double kSameMoment = 1;

bool is_among(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// The same for one event in the files of two hosts.
std::string identity_of(const Event& event) {
  std::string identity = event.name;
  for (const Field& field : event.fields) {
    if (!is_among(kOwnFields, field.name)) identity += '\n' + field.text;
  }
  return identity;
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Finds out whose files these are.
Status introduce(const std::vector<Log>& logs, History& history) {
  std::map<std::string, std::string> paths;  // By host and agent.
  std::vector<const Event*> jobs(logs.size());
  for (std::size_t at = 0; at < logs.size(); ++at) {
    for (const Event& event : logs[at].events) {
      if (event.name != "job") continue;
      const auto refuse = [&](const std::string& reason) {
        return Error(ErrorKind::invalid_argument,
                     fmt::format("{}:{}: {}", logs[at].path, event.line, reason));
      };
      if (jobs[at] != nullptr) return refuse("a second file begins here; give each on its own");
      if (!paths.empty() && event["id"].text != history.id)
        return refuse(fmt::format("this is another job than that of {}", paths.begin()->second));
      const auto [known, fresh] =
          paths.emplace(event["host"].text + '\n' + event["agent"].text, logs[at].path);
      if (!fresh) return refuse(fmt::format("this is the same host as that of {}", known->second));
      jobs[at] = &event;
      history.name = event["name"].text;
      history.id = event["id"].text;
      history.ranks = std::max(history.ranks, static_cast<std::size_t>(event["ranks"].number));
    }
  }
  std::map<std::string, int> namesakes;
  for (const Event* job : jobs) ++namesakes[job != nullptr ? (*job)["host"].text : ""];
  for (std::size_t at = 0; at < logs.size(); ++at) {
    std::string name = jobs[at] != nullptr ? (*jobs[at])["host"].text : base_name(logs[at].path);
    if (jobs[at] != nullptr && namesakes[name] > 1)
      name += fmt::format(" (agent {})", (*jobs[at])["agent"].text);
    history.sources.push_back(name);
  }
  return {};
}

/// Moves the log's events onto the clock of the `landmarks`, adds its own, and returns by how much.
double align(Log& log, std::map<std::string, double>& landmarks) {
  std::vector<double> skews;
  for (const Event& event : log.events) {
    if (!is_among(kLandmarks, event.name)) continue;
    if (const auto known = landmarks.find(identity_of(event)); known != landmarks.end())
      skews.push_back(event.time - known->second);
  }
  std::ranges::sort(skews);
  double skew = skews.size() < kLeastLandmarks ? 0 : skews[skews.size() / 2];
  if (std::abs(skew) < kLeastSkew) skew = 0;
  for (Event& event : log.events) {
    event.time -= skew;
    if (is_among(kLandmarks, event.name)) landmarks.emplace(identity_of(event), event.time);
  }
  return skew;
}

/// Keeps the first telling of each event. A host's n-th telling of one thing is of its n-th time,
/// counted from when that host began.
class Sieve {
 public:
  explicit Sieve(std::vector<Event>& kept) : kept_(kept) {}

  void pass(Event event) {
    const double began = began_.emplace(event.source, event.time).first->second;
    if (is_among(kLandmarks, event.name) || is_among(kCommon, event.name)) {
      Tellings& tellings = tellings_[identity_of(event)];
      std::size_t& next = tellings.heard[event.source];
      while (next < tellings.kept.size()) {
        Event& first = kept_[tellings.kept[next++]];
        if (first.time < earliest_for(event, began)) continue;
        // Only a rank's own host has its flight record.
        if (event["operations"].text.size() > first["operations"].text.size()) {
          first.fields = std::move(event.fields);
          first.source = event.source;
        }
        return;
      }
      tellings.kept.push_back(kept_.size());
      ++next;
    }
    kept_.push_back(std::move(event));
  }

 private:
  struct Tellings {
    std::vector<std::size_t> kept;
    std::map<std::size_t, std::size_t> heard;  ///< For each source, how many of them are behind it.
  };

  static double earliest_for(const Event& event, double began) {
    // A host that joins is told these of the past.
    if (event.name == "host_joined" || event.name == "controller") return -HUGE_VAL;
    // Some warnings are a host's own.
    return (event.name == "warning" ? event.time : began) - kSameMoment;
  }

  std::vector<Event>& kept_;
  std::map<std::size_t, double> began_;
  std::map<std::string, Tellings> tellings_;
};

}  // namespace

Result<History> merge(std::vector<Log> logs) {
  History history;
  SF_TRY(introduce(logs, history));
  std::map<std::string, double> landmarks;
  std::vector<Event> all;
  for (std::size_t at = 0; at < logs.size(); ++at) {
    Log& log = logs[at];
    const std::string name = base_name(log.path);
    if (log.cut) history.notes.push_back(name + " ends in an unfinished line, which is left out");
    if (log.events.empty()) history.notes.push_back(name + " has no events");
    if (const double skew = align(log, landmarks); skew != 0) {
      history.notes.push_back(fmt::format("the clock of {} was {:.3f} s {}, which is made up for",
                                          name, std::abs(skew), skew > 0 ? "ahead" : "behind"));
    }
    for (Event& event : log.events) all.emplace_back(std::move(event)).source = at;
  }
  if (all.empty()) {
    return Error(ErrorKind::invalid_argument,
                 logs.size() == 1 ? logs[0].path + " has no events" : "the files have no events");
  }
  std::ranges::stable_sort(all, {}, &Event::time);
  Sieve sieve(history.events);
  for (Event& event : all) sieve.pass(std::move(event));
  return history;
}

}  // namespace standfast::cli::report
