#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agent/injection.hpp"
#include "base/time.hpp"

namespace standfast::agent {

struct Options {
  std::vector<std::string> command;  ///< The program and its arguments.
  bool module = false;               ///< The program is a Python module.
  bool no_python = false;            ///< The program runs by itself, even if its name ends in .py.
  std::size_t ranks = 1;
  /// If it is given, they start with the job. Otherwise one starts when the job protects state.
  std::optional<std::size_t> spares;
  Duration heartbeat_timeout = std::chrono::seconds(3);
  Duration timeout = std::chrono::minutes(10);
  std::optional<int> max_restarts;
  bool fail_fast = false;
  std::string events_file;
  std::vector<Injection> injections;

  // Only passed on, in torchrun's variables:
  std::string master_address = "127.0.0.1";
  int master_port = 0;  ///< 0: one that is free.
  std::string role = "default";
  std::string run_id;  ///< The job's id, if empty.
};

}  // namespace standfast::agent
