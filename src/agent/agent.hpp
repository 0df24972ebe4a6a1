#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/crew.hpp"
#include "agent/injector.hpp"
#include "agent/journal.hpp"
#include "agent/options.hpp"
#include "agent/provisions.hpp"
#include "agent/roster.hpp"
#include "agent/spares.hpp"
#include "os/signals.hpp"
#include "recovery/controller.hpp"
#include "store/table.hpp"
#include "transport/shm/stock.hpp"

namespace standfast::agent {

/// Runs one job on this host, and drives its controller: what the crew sees becomes the
/// controller's events, and its effects become the crew's work. It lives on one thread.
class Agent {
 public:
  Agent(Options options, Provisions provisions, Relay& relay);

  /// Returns once no process of the job is left. Any of the caught `signals` but SIGCHLD ends the
  /// job, and so does a `tether` that can be read.
  Ending run(const os::Fd& signals, const os::Fd& tether);

 private:
  Crew::Listener crew_listener();
  void tick();
  void on_signal(os::Signal signal);
  void on_ended();
  void on_started(Worker& worker);
  void on_joined(Worker& worker);
  void on_heard(Worker& worker, const wire::FromRank& message);
  void on_lost(Worker& worker, const membership::Fault& fault);
  void welcome(Worker& worker);
  void send_with_files(Worker& worker, const wire::ToRank& message,
                       const std::vector<const os::Fd*>& files);
  void answer(const std::vector<store::Reply>& replies);

  void feed(const recovery::Event& event);
  void apply(const recovery::Send& send);
  void apply(const recovery::Grant& grant);
  void apply(const recovery::Dissolve& dissolved) { stock_.drop(dissolved.group); }
  void apply(const recovery::Warn& warning) { journal_.warning(warning.text); }
  void apply(const recovery::Remove& removal);
  void apply(const recovery::Replace& order);
  void apply(const recovery::Dismiss& order);
  void apply(const recovery::Install& order);
  void apply(const recovery::Decided& decided);
  void apply(const recovery::Recovered& recovered);
  void apply(const recovery::Unrepaired& unrepaired);

  void keep_spares();
  void end_now(Ending ending);

  Options options_;
  os::Fd first_board_;
  std::vector<os::Fd> vaults_;
  std::string host_;
  AwakeClock clock_;

  Journal journal_;
  os::EventLoop loop_;
  Injector injector_;
  std::optional<Crew> crew_;
  Spares spares_;
  Roster roster_;
  recovery::Controller controller_;
  store::Table table_;
  transport::shm::Stock stock_;
  bool repairing_ = false;
  std::optional<Ending> forced_;  ///< Set once the agent itself is ending the job.
};

}  // namespace standfast::agent
