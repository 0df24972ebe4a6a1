// Every limit, with what happens at it.
#pragma once

#include <cstddef>

namespace standfast::limits {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline constexpr std::size_t kRanks = 512;   // In a job. More is refused at launch.
inline constexpr std::size_t kHosts = 1024;  // Standbys included. A further one is refused.
inline constexpr std::size_t kSpares = 64;   // More is refused at launch.
// Groups that one rank has at a time. One more fails, on all its members.
inline constexpr std::size_t kGroups = 1024;

// A larger element for a user's reduction is an invalid argument.
inline constexpr std::size_t kCustomElementBytes = 256;
inline constexpr std::size_t kLabelBytes = 128;  // A longer label is an invalid argument.
inline constexpr std::size_t kCauseBytes = 512;  // A longer cause is cut short.
// A larger buffer is an invalid argument. No address space holds one.
inline constexpr std::size_t kBufferBytes = std::size_t{1} << 56U;

// Notices of a window that nobody has taken. Past it, what follows from a writer has to wait.
inline constexpr std::size_t kNotices = 65536;

inline constexpr std::size_t kMessageBytes = 16 * kMiB;  // A larger control message ends its link.
inline constexpr std::size_t kKeyBytes = 4 * kKiB;       // A longer key is an invalid argument.
inline constexpr std::size_t kValueBytes = 4 * kMiB;     // A larger value is an invalid argument.

// When the set-up collectives pass either limit, their record is dropped: the job runs, with a
// warning, and a replacement fails.
inline constexpr std::size_t kRecordBytes = 16 * kMiB;
inline constexpr std::size_t kRecordCalls = 4096;

inline constexpr std::size_t kOwnStateBytes = 64 * kMiB;  // More per-rank state ends the loop.

// How often one rank may fail with no progress in between before the job gives up: by an exception
// or a crash of its own, and by anything at all.
inline constexpr int kOwnFaults = 3;
inline constexpr int kAnyFaults = 8;

inline constexpr std::size_t kLineBytes = kMiB;  // A longer line of output is passed on in parts.

}  // namespace standfast::limits
