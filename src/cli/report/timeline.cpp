#include "cli/report/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace standfast::cli::report {
namespace {

/// A fault that nothing has answered for so many seconds is over, as those outside a loop are.
constexpr double kUnanswered = 1;

/// Follows who holds each rank.
class Holdings {
 public:
  Holdings(const History& history, Timeline& timeline) : history_(history), timeline_(timeline) {
    timeline.ranks.resize(history.ranks);
  }

  void see(const Event& event, double now) {
    for (const Rank rank : event["rank"].ranks) {
      timeline_.ranks.resize(std::max(timeline_.ranks.size(), index_of(rank) + 1));
      see(event, now, rank);
    }
    if (event.name != "exit") return;
    for (const auto& [rank, source] : std::map(held_)) {
      if (source == event.source) end(rank, now, "");
    }
  }

 private:
  void see(const Event& event, double now, Rank rank) {
    std::vector<Holding>& holders = timeline_.ranks[index_of(rank)];
    const std::string& pid = event["pid"].text;
    if (event.name == "started" || event.name == "replaced") {
      end(rank, now, "");
      holders.push_back(
          {now, timeline_.length, pid, history_.sources[event.source], event.name == "replaced"});
      held_[rank] = event.source;
    } else if (event.name == "dropped") {
      end(rank, now, "");
    } else if (event.name == "fault" && held_.contains(rank)) {
      end(rank, now, event["cause"].text);
    } else if (event.name == "fault") {  // It had not joined yet, or its host's file is missing.
      const double from = holders.empty() ? 0 : holders.back().to;
      holders.push_back({from, now, pid, "", !holders.empty(), event["cause"].text});
    }
  }

  void end(Rank rank, double now, const std::string& fate) {
    if (held_.erase(rank) == 0) return;
    Holding& holder = timeline_.ranks[index_of(rank)].back();
    holder.to = now;
    holder.fate = fate;
  }

  const History& history_;
  Timeline& timeline_;
  std::map<Rank, std::size_t> held_;  ///< With the source of the holder's host.
};

/// Gathers events into incidents.
class Incidents {
 public:
  explicit Incidents(std::vector<Incident>& all) : all_(all) {}

  void see(const Event& event, double now) {
    if (open_ && !answered_ && now - all_.back().to > kUnanswered && is_fault(event)) open_ = false;
    if (is_fault(event)) {
      see_fault(event, now);
    } else if (event.name == "strategy" || event.name == "offer") {
      answer(now).strategy = event["strategy"].text;
    } else if (event.name == "replaced") {
      reach(answer(now), "replaced", event["rank"]);
    } else if (event.name == "repair") {
      reach(answer(now), "repaired", {});
      all_.back().origin = event["origin"].text;
    } else if (event.name == "recovered") {
      see_commit(event, now);
    } else if (event.name == "gave_up" || event.name == "dumped") {
      if (open_) all_.back().to = now;
      open_ = false;
    }
  }

 private:
  static bool is_fault(const Event& event) {
    return event.name == "fault" || event.name == "reported" || event.name == "decision";
  }

  void see_fault(const Event& event, double now) {
    Incident& incident = extend(now);
    if (event.name == "decision") {
      if (incident.causes.empty()) incident.causes.push_back(event["error"].text);
      reach(incident, "agreed", event["ranks"]);
      return;
    }
    incident.ranks.insert(event["rank"].ranks.front());
    incident.causes.push_back(
        event.name == "fault" ? fmt::format("rank {} {}", event["rank"].text, event["cause"].text)
                              : event["text"].text);
  }

  void see_commit(const Event& event, double now) {
    Incident& incident = answer(now);
    reach(incident, "first commit", {});
    incident.step = event["step"].text;
    incident.planned = event["planned"].number != 0;
    // No event tells when the job was stopped for a plan.
    if (incident.causes.empty()) {
      const double earliest = all_.size() > 1 ? all_[all_.size() - 2].to : 0;
      incident.from = std::clamp(now - event["seconds"].number, earliest, incident.from);
    }
    open_ = false;
  }

  Incident& extend(double now) {
    if (!open_) {
      all_.push_back({.from = now});
      answered_ = false;
    }
    open_ = true;
    all_.back().to = now;
    return all_.back();
  }

  Incident& answer(double now) {
    Incident& incident = extend(now);
    answered_ = true;
    return incident;
  }

  /// A milestone that is reached again counts from the last time.
  static void reach(Incident& incident, const char* milestone, const Field& about) {
    std::erase_if(incident.phases, [&](const Phase& phase) {
      return std::string_view(phase.milestone) == milestone;
    });
    incident.phases.push_back({milestone, incident.to});
    incident.ranks.insert(about.ranks.begin(), about.ranks.end());
  }

  std::vector<Incident>& all_;
  bool open_ = false;
  bool answered_ = false;
};

}  // namespace

Timeline lay_out(const History& history) {
  Timeline timeline;
  timeline.origin = history.events.front().time;
  timeline.length = history.events.back().time - timeline.origin;
  Holdings holdings(history, timeline);
  Incidents incidents(timeline.incidents);
  for (const Event& event : history.events) {
    holdings.see(event, event.time - timeline.origin);
    incidents.see(event, event.time - timeline.origin);
  }
  return timeline;
}

}  // namespace standfast::cli::report
