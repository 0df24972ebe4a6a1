#include "cli/drill/conductor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <optional>
#include <set>
#include <utility>

#include "base/try.hpp"
#include "cli/display.hpp"
#include "cli/drill/faults.hpp"
#include "cli/drill/verdict.hpp"

namespace standfast::cli::drill {
namespace {

/// With no verdict, the drill goes on.
using Finding = Result<std::optional<Verdict>>;

Finding end_with(Verdict verdict) { return std::optional(std::move(verdict)); }
Finding go_on() { return std::optional<Verdict>(); }

/// The exit status counts even if nobody reads this.
void say(std::string_view text) { static_cast<void>(os::write_all(STDOUT_FILENO, text)); }

std::string heading_of(const Plan& plan) {
  std::string command;
  for (const agent::Program& program : plan.options.programs) {
    command += fmt::format("{}{}", command.empty() ? "" : " :", program.module ? " -m" : "");
    for (const std::string& word : program.words) command += " " + word;
  }
  return fmt::format("drill of{} on {}{}\n", command, counted(plan.options.ranks(), "rank"),
                     plan.options.injections.empty() ? fmt::format(", --seed {}", plan.seed) : "");
}

std::size_t steps_in(const Records& records) {
  std::set<std::uint64_t> steps;
  for (const Record& record : records) {
    if (record.moment.place == Moment::kStep) steps.insert(record.moment.boundary);
  }
  return steps.size();
}

/// What follows the run's name, once it is over.
std::string account_of(const Run& run, const std::vector<agent::Injection>& injections) {
  std::string text = fmt::format(" {} in {:.1f} s", counted(steps_in(run.trace.front()), "step"),
                                 run.time.count());
  if (injections.empty() && run.failure.empty() && run.losses > 0)
    text += fmt::format(", though it lost {}", counted(run.losses, "rank"));
  text += "\n";
  std::string struck;
  for (const std::string& fault : run.struck) struck += " --inject " + fault;
  if (!struck.empty()) text += fmt::format("  struck:{}\n", struck);
  std::multiset<std::string> unaccounted(run.struck.begin(), run.struck.end());
  for (const agent::Injection& injection : injections) {
    if (!unaccounted.extract(injection.text))
      text += fmt::format("  never reached: {}\n", injection.text);
  }
  return text;
}

class Conductor {
 public:
  explicit Conductor(const Plan& plan) : plan_(plan) {}

  Result<Verdict> conduct() {
    SF_TRY(runner_.open(plan_.logs));
    say(heading_of(plan_));
    Finding found = first_clean_run();
    const auto goes_on = [&] { return found.ok() && !found.value(); };
    if (goes_on()) found = second_clean_run();
    for (std::size_t round = 1; round <= plan_.rounds && goes_on(); ++round)
      found = run_with_faults(round);
    SF_TRY(found);
    return found.value() ? *found.value() : passed(comparer_->compared(), struck_);
  }

 private:
  Result<Run> run(std::string_view kind, std::size_t number,
                  const std::vector<agent::Injection>& injections = {}) {
    agent::Options options = plan_.options;
    options.injections = injections;
    say(fmt::format("{} run {}:", kind, number));
    Result<Run> done = runner_.run(options, fmt::format("{}-{}", kind, number), catalogue_);
    say(done.ok() && !done.value().signal ? account_of(done.value(), injections) : "\n");
    return done;
  }

  /// For a run that has not ended well.
  Finding cut_short(const Run& run) const {
    if (run.signal) return end_with(interrupted(*run.signal));
    const Result<std::filesystem::path> output = runner_.keep_output(run);
    SF_TRY(output);
    return end_with(failed(run, output.value()));
  }

  Finding first_clean_run() {
    Result<Run> done = run("clean", 1);
    SF_TRY(done);
    Run& first = done.value();
    if (first.signal || !first.failure.empty()) return cut_short(first);
    keep_last_tries(first.trace);
    if (steps_in(first.trace.front()) == 0) return end_with(no_loop());
    dealer_.emplace(plan_.seed, first.trace.front(), plan_.options);
    comparer_.emplace(catalogue_, std::move(first.trace), plan_.ignored);
    for (const std::string& name : comparer_->strays())
      say(fmt::format("  --ignore {} fits no piece of its state\n", name));
    return go_on();
  }

  Finding second_clean_run() {
    Result<Run> done = run("clean", 2);
    SF_TRY(done);
    Run& second = done.value();
    if (second.signal || !second.failure.empty()) return cut_short(second);
    keep_last_tries(second.trace);
    const Records& before = comparer_->reference().front();
    const Records& now = second.trace.front();
    if (now.empty() || now.front().moment != before.front().moment)
      return end_with(begins_elsewhere(before, now));
    comparer_->find_unseeded(second.trace);
    if (const std::optional<Difference> difference = comparer_->compare(second.trace, true))
      return end_with(not_deterministic(*difference, comparer_->unseeded_in_use()));
    return comparer_->compared() == 0 ? end_with(nothing_to_compare()) : go_on();
  }

  Result<std::vector<agent::Injection>> choose_faults() {
    std::vector<agent::Injection> injections = plan_.options.injections;
    if (!injections.empty()) return injections;
    for (const std::string& text : dealer_->deal(plan_.faults)) {
      const Result<agent::Injection> injection =
          agent::parse_injection(text, plan_.options.ranks());
      SF_TRY(injection);
      injections.push_back(injection.value());
    }
    return injections;
  }

  Finding run_with_faults(std::size_t round) {
    const Result<std::vector<agent::Injection>> injections = choose_faults();
    SF_TRY(injections);
    if (injections.value().empty()) return end_with(no_room_for_faults());
    Result<Run> done = run("faulty", round, injections.value());
    SF_TRY(done);
    Run& faulty = done.value();
    if (faulty.signal) return cut_short(faulty);
    // State that was damaged, and then loaded anew, is no fault of the program's.
    if (faulty.reported) keep_last_tries(faulty.trace);
    const bool ended = faulty.failure.empty();
    const std::optional<Difference> difference = comparer_->compare(faulty.trace, ended);
    if (difference && faulty.struck.empty())
      return end_with(not_deterministic(*difference, comparer_->unseeded_in_use()));
    if (difference) {  // It may be why the run failed.
      if (!ended) say(fmt::format("  it failed: {}\n", faulty.failure));
      return end_with(different(*difference, faulty));
    }
    if (!ended) return cut_short(faulty);
    struck_ += faulty.struck.size();
    return faulty.struck.empty() ? end_with(nothing_struck()) : go_on();
  }

  const Plan& plan_;
  Runner runner_;
  Catalogue catalogue_;
  std::optional<Dealer> dealer_;
  std::optional<Comparer> comparer_;
  std::size_t struck_ = 0;
};

}  // namespace

Result<int> conduct(const Plan& plan) {
  const Result<Verdict> verdict = Conductor(plan).conduct();
  SF_TRY(verdict);
  say(verdict.value().text);
  return verdict.value().status;
}

}  // namespace standfast::cli::drill
