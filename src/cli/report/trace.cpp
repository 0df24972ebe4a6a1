#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "cli/json.hpp"
#include "cli/report/formats.hpp"

namespace standfast::cli::report {
namespace {

/// A row of the viewer, which takes it for a thread of a process.
struct Track {
  int process = 0;
  int thread = 0;
};

constexpr Track kRepairs{1, 1};
constexpr Track kEvents{1, 2};

Track track_of(Rank rank) { return {1000, 1000 + number(rank)}; }

/// Whole numbers, so that slices that meet do not overlap.
std::int64_t microseconds(double seconds) { return std::llround(seconds * 1e6); }

class Trace {
 public:
  void name(Track track, const std::string& process, const std::string& thread) {
    add(track, "M", "process_name", {{"args", {{"name", process}}}});
    add(track, "M", "thread_name", {{"args", {{"name", thread}}}});
    add(track, "M", "thread_sort_index", {{"args", {{"sort_index", track.thread}}}});
  }

  void slice(Track track, const std::string& name, double from, double to, const Json& args) {
    const std::int64_t start = microseconds(from);
    add(track, "X", name, {{"ts", start}, {"dur", microseconds(to) - start}, {"args", args}});
  }

  void instant(Track track, const std::string& name, double time, const Json& args) {
    add(track, "i", name, {{"ts", microseconds(time)}, {"s", "t"}, {"args", args}});
  }

  [[nodiscard]] std::string text() const {
    return R"({"displayTimeUnit":"ms","traceEvents":[)" + entries_ + "\n]}\n";
  }

 private:
  void add(Track track, const char* type, const std::string& name, const Json& rest) {
    Json entry{{"ph", type}, {"name", name}, {"pid", track.process}, {"tid", track.thread}};
    entry.update(rest);
    entries_ += entries_.empty() ? "\n" : ",\n";
    entries_ += dump(entry);
  }

  std::string entries_;
};

void add_incident(Trace& trace, const Incident& incident) {
  const std::vector<Rank> ranks(incident.ranks.begin(), incident.ranks.end());
  std::string name = incident.planned ? "planned stop" : incident.step ? "repair" : "fault";
  if (!ranks.empty()) name += " of " + name_ranks(ranks);
  trace.slice(kRepairs, name, incident.from, incident.to,
              {{"causes", incident.causes},
               {"strategy", incident.strategy},
               {"origin", incident.origin},
               {"step", incident.step.value_or("")}});
  double from = incident.from;
  for (const Phase& phase : incident.phases) {
    trace.slice(kRepairs, fmt::format("until {}", phase.milestone), from, phase.to, Json::object());
    from = phase.to;
  }
}

}  // namespace

std::string trace_of(const History& history, const Timeline& timeline) {
  Trace trace;
  const std::string job = history.name.empty() ? "job" : history.name;
  trace.name(kRepairs, job, "repairs");
  trace.name(kEvents, job, "events");
  for (const Incident& incident : timeline.incidents) add_incident(trace, incident);
  for (const Rank rank : all_ranks(timeline.ranks.size())) {
    trace.name(track_of(rank), "ranks", fmt::format("rank {}", number(rank)));
    for (const Holding& holder : timeline.ranks[index_of(rank)]) {
      trace.slice(track_of(rank), "pid " + holder.pid, holder.from, holder.to,
                  {{"host", holder.host}, {"fate", holder.fate}});
    }
  }
  for (const Event& event : history.events) {
    Json args{{"told_by", history.sources[event.source]}};
    for (const Field& field : event.fields) args[field.name] = field.text;
    const std::vector<Rank>& about = event["rank"].ranks;
    trace.instant(about.empty() ? kEvents : track_of(about.front()), event.name,
                  event.time - timeline.origin, args);
  }
  return trace.text();
}

}  // namespace standfast::cli::report
