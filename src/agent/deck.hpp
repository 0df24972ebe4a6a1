#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "agent/archivist.hpp"
#include "agent/crew.hpp"
#include "agent/executor.hpp"
#include "agent/injector.hpp"
#include "agent/inspector.hpp"
#include "agent/journal.hpp"
#include "agent/provisions.hpp"
#include "agent/spares.hpp"
#include "agent/store_desk.hpp"
#include "agent/vaults.hpp"
#include "recovery/ledger.hpp"
#include "transport/shm/stock.hpp"

namespace standfast::agent {

/// The ranks on this host: what the crew sees becomes entries for the ledger, and the ledger's
/// orders become the crew's work. The agent's thread owns it.
class Deck {
 public:
  /// What it borrows from the agent.
  struct Ties {
    const Options& options;
    const recovery::Ledger& ledger;
    os::EventLoop& loop;
    Relay& relay;
    Journal& journal;
    Vaults& vaults;
    StoreDesk& store;
    Reception* reception;  ///< If another launcher starts the ranks.
    std::function<void(const recovery::Entry&)> submit;
    std::function<void(const Error&)> failed;  ///< This host cannot go on.
  };

  /// Takes the provisions' command, listener, board and ports.
  Deck(Provisions& provisions, Ties ties);

  void act(const recovery::Order& order);
  void on_vault(Rank rank);
  void tick(Instant now);
  /// Call it on SIGCHLD.
  void reap() { crew_.reap(); }
  void keep_spares();
  /// Once the loop is open, puts the ranks' set-up records beside the checkpoints.
  void keep_records();
  /// The job is over.
  void discard_records() const { archivist_.discard(); }
  /// A signal that a rank has caught, if one has caught more than any had before.
  std::optional<os::Signal> take_signal();

  void ask_to_end(os::Signal signal);
  void kill_all() { crew_.kill_all(); }
  void let_go(const std::string& reason) { crew_.let_go(reason); }
  void follow_guests() { crew_.follow_guests(); }
  [[nodiscard]] bool standby() const { return standby_; }
  /// Whether every process that has held a rank here has ended.
  [[nodiscard]] bool deserted() const { return running_.empty(); }
  /// From the flight log, if the rank is on this host.
  [[nodiscard]] std::vector<std::string> history(Rank rank) const;
  Inspector& inspector() { return inspector_; }
  void warn_of_unreached() const { injector_.warn_of_unreached(); }

 private:
  Crew::Listener crew_listener();
  [[nodiscard]] Worker* holder(Rank rank) const;
  [[nodiscard]] std::size_t count_ours(std::span<const Rank> ranks) const;
  void on_started(Worker& worker);
  void on_joined(Worker& worker);
  void on_heard(Worker& worker, const wire::FromRank& message);
  void on_lost(Worker& worker, const membership::Fault& fault);
  void report_joined(Worker& worker);
  void report_exits();
  void start_afresh(recovery::entry::Who who);
  void send(Rank rank, const wire::ToRank& message, const std::vector<const os::Fd*>& files = {});

  void apply(const recovery::Place& order);
  void apply(const recovery::Guard& order);
  void apply(const recovery::Greet& order);
  void apply(const recovery::Inquire& order);
  void apply(const recovery::Send& order) { send(order.rank, order.message); }
  void apply(const recovery::Grant& order);
  void apply(const recovery::Dissolve& order) { stock_.drop(order.group); }
  void apply(const recovery::Remove& order);
  void apply(const recovery::Replace& /*order*/) { repairing_ = true; }
  void apply(const recovery::Dismiss& order);
  void apply(const recovery::Drop& order);
  void apply(const recovery::Install& order);
  void apply(const recovery::Execute& order);
  void apply(const recovery::Recovered& /*order*/) { repairing_ = false; }
  void apply(const auto& /*other*/) {}

  Ties ties_;
  HostId self_;
  os::Fd first_board_;
  std::vector<os::Fd> ports_;
  bool standby_;  ///< It came to hold no rank.
  Injector injector_;
  Crew crew_;
  Spares spares_;
  Executor executor_;
  Archivist archivist_;
  transport::shm::Stock stock_;
  std::map<Rank, Worker*> holders_;
  Inspector inspector_{self_, holders_, ties_.ledger, ties_.loop,
                       [this] { return spares_.ready(); }};
  std::set<Worker*> running_;  ///< Holders, past ones too, whose exit has not been reported.
  std::set<Rank> awaiting_vault_;
  std::optional<wire::Caches> caches_;
  std::uint32_t signals_ = 0;
  bool repairing_ = false;
};

}  // namespace standfast::agent
