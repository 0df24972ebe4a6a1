#pragma once

#include <optional>
#include <string>

#include "agent/relay.hpp"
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

  void started(Rank rank, int pid);
  void spare_ready(int pid);
  void spare_lost(const std::string& cause);
  void injected(Rank rank, int pid, const std::string& fault);
  void replaced(Rank rank, int pid, bool warm);
  void host_joined(const membership::Applicant& host, bool announce);
  /// Says nothing unless it is another than before.
  void controller(const membership::Applicant& host);
  void exit(int status, const std::string& reason);
  void warning(const std::string& text);

  /// This host is ending its own processes, so what follows from that is no news.
  void hush() { hushed_ = true; }
  [[nodiscard]] bool hushed() const { return hushed_; }

 private:
  struct Fields;
  void fault(const recovery::Remove& removal, const std::vector<std::string>& operations);
  void decision(const recovery::Decided& decided);
  void repair(const wire::Repair& repair);
  void recovered(const recovery::Recovered& recovery);
  void host_lost(const recovery::HostLost& loss);
  void write(const char* event, const Fields& fields);

  os::Fd file_;
  Relay& relay_;
  HostId controller_{};
  bool hushed_ = false;
};

}  // namespace standfast::agent
