// What the doctor looks at. No check connects to anything, asks a name server or leaves a file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace standfast::cli::doctor {

enum class State : std::uint8_t {
  ok,
  absent,   ///< Something optional.
  warning,  ///< Some jobs will fail, or will not do what was asked.
  fatal,    ///< No job can run.
};

struct Finding {
  std::string name;
  State state = State::ok;
  std::string detail;
  std::string advice{};  ///< What to do, unless it is ok.
};

using Findings = std::vector<Finding>;

Findings check_transports();
Findings check_processor();
Findings check_libraries();
Findings check_limits();
Findings check_settings();

// Parts of those:

/// `addresses` are this host's, the likeliest first.
Finding check_fabric(std::span<const std::string> addresses);
Findings check_python();

}  // namespace standfast::cli::doctor
