#pragma once

#include <string>
#include <vector>

#include "agent/options.hpp"
#include "launch/routine.hpp"
#include "standfast/error.hpp"

namespace standfast::cli {

/// The flags of `standfast run` as they were typed. One that was not given is empty.
struct RunFlags {
  std::string command = "run";  ///< That they follow.
  agent::Options options;       ///< Holds those that need no reading.
  agent::Program first;
  std::string ranks;
  std::string hosts;
  std::string node_rank;
  std::string rank_list;
  std::string endpoints;
  bool standalone = false;
  std::string transport = "auto";
  std::string bind_to = "core";
  std::string spares;
  std::string max_restarts;
  std::string port;
  std::string heartbeat_timeout;
  std::string timeout;
  std::string join_timeout;
  std::string rejoin_timeout;
  launch::RoutineFlags routine;
  std::string min_ranks;
  std::string grace;
  std::string orchestrator;
  std::string orchestrator_timeout;
  std::vector<std::string> injections;
  std::string ignored;
};

/// `rest` is the program and all that follows it.
Result<agent::Options> interpret(const RunFlags& flags, const std::vector<std::string>& rest);

}  // namespace standfast::cli
