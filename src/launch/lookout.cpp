#include "launch/lookout.hpp"

#include <unistd.h>

#include "launch/announced.hpp"
#include "os/procfs.hpp"

namespace standfast::launch {
namespace {

Lookout::Survey survey_announced(Rank own) {
  const auto pids = announced_pids(own, Variables(os::own_environment()));
  if (!pids.ok()) return {.unexplained = true};
  Lookout::Survey survey{pids.value()};
  for (const auto& [rank, pid] : survey.children) {
    if (const auto facts = os::facts_of(pid); facts && !facts->ended) survey.seen.insert(rank);
  }
  return survey;
}

}  // namespace

Lookout::Survey Lookout::survey(const std::set<int>& known) const {
  if (own_.launcher == Launcher::announced) return survey_announced(own_.rank);
  std::map<int, os::ProcessFacts> processes = os::all_processes();
  const auto leave_out = [&](int pid) {
    while (const auto process = processes.extract(pid)) pid = process.mapped().parent;
  };
  leave_out(::getpid());
  for (const int pid : known) leave_out(pid);

  Survey survey{.unexplained = launcher_ == 0};  // It is in another namespace of pids.
  for (const auto& [pid, facts] : processes) {
    if (facts.ended) continue;
    const std::optional<Identity> identity = identity_of(pid);
    const bool child = facts.parent == launcher_;
    // Only their parent tells the ranks of two jobs of Hydra apart.
    if (identity && identity->beside(own_) && (child || own_.launcher != Launcher::hydra)) {
      survey.seen.insert(identity->rank);
      if (child) survey.children.emplace(identity->rank, pid);
    } else if (child) {
      survey.unexplained = true;
    }
  }
  return survey;
}

}  // namespace standfast::launch
