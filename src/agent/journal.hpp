#pragma once

#include <optional>
#include <string>

#include "agent/relay.hpp"
#include "os/fd.hpp"
#include "recovery/events.hpp"

namespace standfast::agent {

/// Tells what happens to a job: to people on standard error, and to programs in the events file.
class Journal {
 public:
  /// An empty path gives no file.
  static Result<os::Fd> create_file(const std::string& path);

  Journal(os::Fd file, Relay& relay) : file_(std::move(file)), relay_(relay) {}

  void started(Rank rank, int pid);
  void spare_ready(int pid);
  void injected(Rank rank, int pid, const std::string& fault);
  void fault(const recovery::Remove& removal, const std::vector<std::string>& operations);
  void decision(const recovery::Decided& decided);
  void replaced(Rank rank, int pid, bool warm);
  void repair(const wire::Repair& repair, std::size_t ranks);
  void recovered(const recovery::Recovered& recovery);
  void gave_up(const std::string& reason);
  void exit(int status, const std::string& reason);
  void warning(const std::string& text);

 private:
  struct Fields;
  void write(const char* event, const Fields& fields);

  os::Fd file_;
  Relay& relay_;
};

}  // namespace standfast::agent
