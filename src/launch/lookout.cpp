#include "launch/lookout.hpp"

#include <unistd.h>

#include "os/procfs.hpp"

namespace standfast::launch {

Lookout::Survey Lookout::survey(const std::set<int>& known) const {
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
