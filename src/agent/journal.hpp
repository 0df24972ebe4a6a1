#pragma once

#include <optional>
#include <string>

#include "agent/relay.hpp"
#include "insight/stragglers.hpp"
#include "os/fd.hpp"
#include "recovery/entries.hpp"

namespace standfast::agent {

/// Tells what happens to a job: to people on standard error, and to programs in the events file.
class Journal {
 public:
  /// An empty path gives no file. If it may be `shared` and another agent has it, a suffix is
  /// added.
  static Result<os::Fd> create_file(const std::string& path, bool shared);

  Journal(os::Fd file, Relay& relay) : file_(std::move(file)), relay_(relay) {}

  /// `operations` is the flight record of a rank that the order removes.
  void note(const recovery::Order& order, const std::vector<std::string>& operations);

  void job(const std::string& name, const std::string& id, std::size_t ranks);
  void started(Rank rank, int pid);
  void spare_ready(int pid);
  void spare_lost(const std::string& cause);
  void injected(Rank rank, int pid, const std::string& fault);
  void replaced(Rank rank, int pid, bool warm);
  void host_joined(const membership::Applicant& host, bool announce);
  /// Says nothing unless it is another than before.
  void controller(const membership::Applicant& host);
  /// Of this host. `failure` is empty if it was drained.
  void drain_ended(const std::string& failure);
  void straggler(const insight::Straggler& straggler, const membership::Holder& holder);
  /// `account` is of a deadline that passed so long `ago`.
  void stalled(const std::string& account, Duration ago);
  void exit(int status, const std::string& reason);
  void warning(const std::string& text);

  /// This host is ending its own processes, so what follows from that is no news.
  void hush() { hushed_ = true; }
  [[nodiscard]] bool hushed() const { return hushed_; }

 private:
  struct Fields;
  void fault(const recovery::Remove& removal, const std::vector<std::string>& operations);
  void tell(const recovery::Warn& news) { warning(news.text); }
  void tell(const recovery::Reported& news);
  void tell(const recovery::Decided& decided);
  void tell(const recovery::Offer& offer);
  void tell(const recovery::Resumed& news);
  void tell(const recovery::Chosen& news);
  void tell(const recovery::Drop& news);
  void tell(const recovery::Install& news);
  void tell(const recovery::Execute& news);
  void tell(const recovery::Granted& news);
  void tell(const recovery::Denied& news);
  void tell(const recovery::Recovered& recovery);
  void tell(const recovery::Unrepaired& news);
  void tell(const recovery::HostJoined& news) { host_joined(news.host, true); }
  void tell(const recovery::Drain& news);
  void tell(const auto& /*other*/) {}
  void tell(const recovery::HostLost& loss);
  void write(const char* event, const Fields& fields);

  os::Fd file_;
  Relay& relay_;
  HostId controller_{};
  Step sealed_{};  ///< Of the last dump.
  bool dumped_ = false;
  bool hushed_ = false;
};

}  // namespace standfast::agent
