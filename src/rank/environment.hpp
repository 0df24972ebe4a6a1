// The variables through which an agent tells a process where it belongs.
#pragma once

#include <array>

namespace standfast::rank::env {

inline constexpr const char* kAgent = "STANDFAST_AGENT";    // The name of the agent's socket.
inline constexpr const char* kWorker = "STANDFAST_WORKER";  // Which of its processes this is.
inline constexpr const char* kJobId = "STANDFAST_JOB_ID";
inline constexpr const char* kReplacement = "STANDFAST_REPLACEMENT";
inline constexpr const char* kHeartbeatTimeout = "STANDFAST_HEARTBEAT_TIMEOUT";

/// Each holds the rank. A spare gets them when it gets its rank.
inline constexpr std::array kRanks{"RANK", "LOCAL_RANK", "ROLE_RANK"};

}  // namespace standfast::rank::env
