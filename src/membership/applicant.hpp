// A host that wants to take part in a job, and what is said until it does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wire/layout.hpp"
#include "wire/loop.hpp"

namespace standfast::membership {

/// The settings that hold for a whole job. They are those of its lowest host.
struct Terms {
  std::uint32_t hosts = 1;     ///< That hold ranks at the start.
  std::uint32_t expected = 0;  ///< With standbys. The start waits a moment for so many.
  Duration heartbeat_timeout{};
  Duration timeout{};
  Duration rejoin_timeout{};  ///< For which the ranks of a lost host wait for another.
  std::optional<int> max_restarts;
  bool replaces = true;  ///< False if another launcher starts the ranks.
  bool tcp_only = false;
  bool fabric = false;   ///< All links go through libfabric. Every host must say so.
  bool encrypt = false;  ///< If any of the first hosts asks for it.
  std::string job_id;
  std::string secret;  ///< Empty if there are no data links.
  bool open = false;   ///< Other hosts can join.
  std::string master_address;
  std::uint16_t master_port = 0;
  wire::Routine routine{};
  std::optional<std::uint32_t> min_ranks{};  ///< Without it, the job never shrinks.
  Duration orchestrator_timeout{};
  bool migrate_stragglers = false;
  SF_FIELDS(hosts, expected, heartbeat_timeout, timeout, rejoin_timeout, max_restarts, replaces,
            tcp_only, fabric, encrypt, job_id, secret, open, master_address, master_port, routine,
            min_ranks, orchestrator_timeout, migrate_stragglers)
};

/// Room for one rank. Its index on its host is the local rank.
struct Berth {
  std::uint32_t space = 0;
  std::uint16_t port = 0;
  SF_FIELDS(space, port)
};

struct Applicant {
  wire::Host host;
  int pid = 0;
  std::uint16_t port = 0;  ///< Its agent's.
  std::vector<Berth> berths;
  bool standby = false;
  std::optional<std::uint32_t> node_rank;
  std::vector<Rank> ranks;  ///< By berth, if it names its own.
  Terms terms;
  std::string command;        ///< Empty if the user has named the job.
  bool orchestrated = false;  ///< An orchestrator has registered with it.
  SF_FIELDS(host, pid, port, berths, standby, node_rank, ranks, terms, command, orchestrated)

  /// "host gpu-17 (agent 4400)".
  [[nodiscard]] std::string name() const {
    return "host " + host.name + " (agent " + std::to_string(pid) + ")";
  }

  /// Whether both claim the same place among the first hosts.
  [[nodiscard]] bool rivals(const Applicant& other) const {
    return !standby && !other.standby && node_rank && node_rank == other.node_rank;
  }
};

/// Said every beat, until the host is admitted or refused.
struct Knock {
  Applicant applicant;
  std::uint64_t roll_call = 0;  ///< The last one that it has heard from the addressee.
  SF_FIELDS(applicant, roll_call)
};

/// Asks for a knock at once. A running job sends it too, to whoever listens at its endpoints.
struct RollCall {
  std::uint64_t number = 0;
  SF_FIELDS(number)
};

struct Refuse {
  std::string reason;
  SF_FIELDS(reason)
};

}  // namespace standfast::membership
