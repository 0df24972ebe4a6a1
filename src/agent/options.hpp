#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/injection.hpp"
#include "base/time.hpp"
#include "wire/loop.hpp"

namespace standfast::agent {

/// What the ranks of one namespace run.
struct Program {
  std::vector<std::string> words;  ///< Its name and its arguments.
  bool module = false;             ///< It is a Python module.
  bool no_python = false;          ///< It runs by itself, even if its name ends in .py.
  std::size_t ranks = 1;           ///< On this host.
};

/// How this host finds the others. With no endpoints it is alone, and listens for no host.
struct Cluster {
  std::uint32_t hosts = 1;     ///< That hold ranks at the start.
  std::uint32_t expected = 1;  ///< With the standbys that the start is to wait a moment for.
  std::optional<std::uint32_t> node_rank;
  std::vector<Rank> ranks;  ///< This host's, if it names them.
  bool standby = false;
  std::vector<wire::Address> endpoints;  ///< Whoever can listen at the first founds the job.
  std::string job;                       ///< Hosts that differ in it are strangers.
  std::string command;  ///< Tells jobs of one name apart, unless the user has given that name.
  Duration join_timeout = std::chrono::minutes(10);
  Duration rejoin_timeout = std::chrono::seconds(30);

  std::string interface;
  std::string local_address;
  bool tcp_only = false;
  bool fabric = false;
  bool encrypt = false;
  std::string key_file;
  std::string certificate;
  std::string private_key;
  std::string authority;
};

struct Options {
  std::vector<Program> programs;  ///< By namespace.
  Cluster cluster;
  /// If another launcher has started the ranks: the socket on which they look for their agent. The
  /// one program then has no words.
  std::string adoption;
  /// If it is given, they start with the job. Otherwise one starts when the job protects state, and
  /// a standby starts one for each rank that it can take.
  std::optional<std::size_t> spares;
  Duration heartbeat_timeout = std::chrono::seconds(3);
  Duration timeout = kDefaultTimeout;
  std::optional<int> max_restarts;
  bool fail_fast = false;
  bool bind = true;         ///< Ranks to cores, if they fit.
  bool fork_ranks = false;  ///< The first ranks of a Python program come from its nursery too.
  std::string events_file;
  std::vector<Injection> injections;

  wire::Routine routine;
  std::optional<std::uint32_t> min_ranks;
  Duration grace = std::chrono::seconds(30);  ///< For a drain. Then this host's ranks are ended.
  std::string name;                           ///< What `standfast ctl` calls the job.
  std::vector<std::string> orchestrator;      ///< A program and its arguments, or nothing.
  Duration orchestrator_timeout = std::chrono::seconds(30);
  bool migrate_stragglers = false;
  std::string serve;  ///< As `standfast status --serve` takes it, or empty.

  // Only passed on, in torchrun's variables:
  std::string master_address;     ///< The lowest host's, if empty.
  std::uint16_t master_port = 0;  ///< 0: one that is free.
  std::string role = "default";
  std::string run_id;  ///< The job's id, if empty.

  /// On this host.
  [[nodiscard]] std::size_t ranks() const {
    std::size_t sum = 0;
    for (const Program& program : programs) sum += program.ranks;
    return sum;
  }
};

}  // namespace standfast::agent
