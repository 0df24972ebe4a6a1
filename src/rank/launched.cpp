#include "rank/launched.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/try.hpp"
#include "launch/lookout.hpp"
#include "launch/placement.hpp"
#include "launch/summons.hpp"
#include "rank/environment.hpp"

namespace standfast::rank {
namespace {

constexpr Duration kRetry = std::chrono::milliseconds(5);
constexpr Duration kBetweenSurveys = std::chrono::seconds(1);  // Each reads all of /proc.

Result<Duration> read_time(const char* name, const char* otherwise) {
  Result<Duration> time = parse_duration(os::variable(name).value_or(otherwise));
  if (time.ok()) return time;
  return Error(ErrorKind::invalid_argument, fmt::format("{}: {}", name, time.error().message()));
}

void set_unless_set(const char* name, const std::string& value) {
  if (!os::variable(name)) os::set_variable(name, value);
}

/// One process's search for its agent.
class Search {
 public:
  Search(const launch::Identity& own, const launch::Placement& placement)
      : own_(own), placement_(placement), lookout_(own), name_(launch::agent_name(own)) {}

  Result<Greeting> run(Duration heartbeat_timeout, launch::Patience& patience,
                       const std::function<bool()>& interrupted) {
    std::optional<Status> summoned;
    for (;;) {
      auto link = AgentLink::open_as(name_, own_.rank, heartbeat_timeout);
      SF_TRY(link);
      if (link.value()) {
        launch::Patience welcome(kForever, interrupted);  // The agent keeps this deadline.
        while (!link.value()->await_message(launch::Patience::kNap))
          SF_TRY(welcome.check("the job's other hosts"));
        // An agent that hangs up was serving an earlier program of the same launch.
        if (Result<Delivery> reply = link.value()->receive(); reply.ok())
          return Greeting{std::move(link).value(), std::move(reply).value()};
      }
      if (summoned) {
        SF_TRY(*summoned);
        return Error(ErrorKind::system, "the agent that this rank started has ended");
      }
      if (!link.value() && is_first(patience.now())) {
        summoned = launch::summon_agent(name_, launch::job_id(own_), placement_, patience);
        continue;  // Even after a failure, since another rank may have been quicker.
      }
      SF_TRY(patience.check(fmt::format("rank {} to call init, which starts this host's agent",
                                        number(placement_.local.front()))));
      std::this_thread::sleep_for(kRetry);
    }
  }

  /// Tells this process where it is, as `standfast run` would have. A child of it, or a second
  /// `init`, then asks this agent and is refused, in place of starting another.
  void publish() const {
    const auto local_rank = std::ranges::count_if(placement_.local, below());
    set_unless_set("RANK", std::to_string(number(own_.rank)));
    set_unless_set("WORLD_SIZE", std::to_string(placement_.size));
    set_unless_set("LOCAL_RANK", std::to_string(local_rank));
    set_unless_set("LOCAL_WORLD_SIZE", std::to_string(placement_.local.size()));
    os::set_variable(env::kAgent, name_);
  }

 private:
  [[nodiscard]] std::function<bool(Rank)> below() const {
    return [this](Rank rank) { return rank < own_.rank; };
  }

  /// Whether no lower rank of this host can still start the agent.
  bool is_first(Instant now) {
    if (own_.rank == placement_.local.front()) return true;
    if (now < next_survey_) return false;
    next_survey_ = now + kBetweenSurveys;
    const launch::Lookout::Survey survey = lookout_.survey({});
    return !survey.unexplained && std::ranges::none_of(survey.seen, below());
  }

  const launch::Identity& own_;
  const launch::Placement& placement_;
  launch::Lookout lookout_;
  std::string name_;
  Instant next_survey_{launch::Lookout::kGrace};
};

}  // namespace

Result<std::optional<Greeting>> greet_agent(const launch::Identity& own,
                                            const std::function<bool()>& interrupted) {
  const Result<Duration> join_timeout = read_time("STANDFAST_JOIN_TIMEOUT", "10m");
  SF_TRY(join_timeout);
  launch::Patience patience(join_timeout.value(), interrupted);
  const auto placement = launch::locate(own, launch::Variables(os::own_environment()), patience);
  SF_TRY(placement);
  if (placement.value().size == 1) return std::optional<Greeting>();

  set_unless_set(env::kHeartbeatTimeout, "3s");  // The agent inherits it.
  const Result<Duration> heartbeat_timeout = read_time(env::kHeartbeatTimeout, "");
  SF_TRY(heartbeat_timeout);
  Search search(own, placement.value());
  Result<Greeting> greeting = search.run(heartbeat_timeout.value(), patience, interrupted);
  SF_TRY(greeting);
  search.publish();
  return std::optional(std::move(greeting).value());
}

}  // namespace standfast::rank
