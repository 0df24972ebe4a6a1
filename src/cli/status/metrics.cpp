#include <fmt/core.h>

#include <initializer_list>
#include <utility>

#include "cli/status/formats.hpp"
#include "cli/utf8.hpp"

namespace standfast::cli {
namespace {

using insight::HostFacts;
using insight::Phase;
using insight::Picture;
using insight::RankSight;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : mend_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

std::string label(Rank rank) { return label("rank", std::to_string(number(rank))); }

std::string label(const HostFacts& host) {
  return label("host", host.name) + ',' + label("agent", std::to_string(host.agent));
}

class Exposition {
 public:
  /// The samples that follow are of this metric. It is a counter if its name ends in `_total`.
  Exposition& metric(std::string_view name, std::string_view help) {
    name_ = fmt::format("standfast_{}", name);
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                           name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  void sample(auto value, const std::string& labels = "") {
    text_ += fmt::format("{}{}{} {}\n", std::exchange(heading_, ""), name_,
                         labels.empty() ? "" : '{' + labels + '}', static_cast<double>(value));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string name_;
  std::string heading_;  ///< Goes before the metric's first sample.
};

void add_job(Exposition& out, const Picture& job) {
  out.metric("job_info", "The job's name and id.")
      .sample(1, label("name", job.name) + ',' + label("id", job.id));
  out.metric("phase", "1 for the phase that the job is in.");
  for (const Phase phase :
       {Phase::running, Phase::looping, Phase::paused, Phase::repairing, Phase::broken})
    out.sample(phase == job.phase, label("phase", name_of(phase)));
  out.metric("view", "The number of the view.").sample(number(job.view));
  if (job.step) out.metric("step", "The step that is running.").sample(number(*job.step));
  out.metric("ranks", "Ranks that the job began with.").sample(job.ranks.size());
  out.metric("hosts", "Hosts in the job, standbys included.").sample(job.hosts.size());
  out.metric("faults_total", "Ranks that were lost, and faults that were reported.")
      .sample(job.chronicle.faults);
  out.metric("repairs_total", "Repairs after faults.").sample(job.chronicle.repairs);
  // These two are one host's, and may fall when that host is lost.
  out.metric("loop_seconds", "Time in the protected loop.").sample(seconds(job.yield.elapsed));
  out.metric("useful_seconds", "Time in useful steps.").sample(seconds(job.yield.useful));
  if (const std::optional<double> share = job.yield.share())
    out.metric("useful_ratio", "The share of the loop's time in useful steps.").sample(*share);
}

void add_hosts(Exposition& out, const Picture& job) {
  out.metric("host_info", "A host's role.");
  for (const HostFacts& host : job.hosts)
    out.sample(1, label(host) + ',' + label("role", name_of(host.role)));
  out.metric("host_up", "Whether the host has answered.");
  for (const HostFacts& host : job.hosts) out.sample(host.answered, label(host));
  out.metric("host_controller", "Whether the host is the controller.");
  for (const HostFacts& host : job.hosts) out.sample(host.controller, label(host));
  out.metric("host_spares", "Spares that are ready on the host.");
  for (const HostFacts& host : job.hosts) {
    if (host.answered) out.sample(host.spares, label(host));
  }
}

void add_ranks(Exposition& out, const Picture& job) {
  out.metric("rank_info", "A rank's host and state.");
  for (const RankSight& rank : job.ranks) {
    out.sample(1, label(rank.rank) + ',' + label("host", rank.host) + ',' +
                      label("state", name_of(rank.state)));
  }
  out.metric("rank_step", "The step that the rank is in.");
  for (const RankSight& rank : job.ranks) {
    if (rank.step) out.sample(number(*rank.step), label(rank.rank));
  }
  // A zero for a rank that was not seen would look like a counter that has begun again.
  const auto of_seen = [&](auto value_of) {
    for (const RankSight& rank : job.ranks) {
      if (rank.state > insight::State::starting) out.sample(value_of(rank), label(rank.rank));
    }
  };
  out.metric("rank_operations_total", "Operations that the rank's process has begun.");
  of_seen([](const RankSight& rank) { return rank.operations; });
  out.metric("rank_waited_seconds_total", "Time for which the rank's process has waited.");
  of_seen([](const RankSight& rank) { return seconds(rank.waited); });
  out.metric("rank_quiet_seconds", "Time since the rank's flight log had a new entry.");
  of_seen([](const RankSight& rank) { return seconds(rank.quiet); });

  out.metric("stragglers", "Ranks that are steadily the last to arrive.")
      .sample(job.stragglers.size());
  out.metric("straggler_ratio", "The share of the time for which others wait for the rank.");
  for (const insight::Straggler& each : job.stragglers) out.sample(each.share, label(each.rank));
  out.metric("deadlocks", "Sets of ranks that wait for each other.")
      .sample(job.account.cycles.size());
}

}  // namespace

std::string status_metrics(const Picture* picture) {
  Exposition out;
  out.metric("up", "Whether the job's agent has answered.").sample(picture != nullptr);
  if (picture != nullptr) {
    add_job(out, *picture);
    add_hosts(out, *picture);
    add_ranks(out, *picture);
  }
  return out.text();
}

}  // namespace standfast::cli
