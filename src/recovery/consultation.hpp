// What an agent and its orchestrator say to each other: one JSON object a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/limits.hpp"
#include "standfast/orchestrator.hpp"

namespace standfast::recovery::consultation {

inline constexpr int kProtocol = 1;
inline constexpr std::size_t kAnswerBytes = 64 * limits::kKiB;  // A longer one is a refusal.
// An orchestrator that leaves more unread is ended.
inline constexpr std::size_t kNoticeBytes = 4 * limits::kMiB;

struct Question {
  std::uint64_t id = 0;
  Orchestrator::Offer offer;
};

struct End {
  int status = 0;
  std::string reason;
};

/// From the agent. The first stands for a type that a later version has added.
using Notice = std::variant<std::monostate, Orchestrator::Registration, Question, End>;

/// From the orchestrator.
struct Answer {
  std::optional<std::uint64_t> id{};  ///< None if it answers the registration.
  Orchestrator::Choice choice{};
  std::optional<std::string> refusal{};
};

/// With the line's end.
std::string write(const Notice& notice);
std::string write(const Answer& answer);

/// Any line may be passed. An error says what is wrong, and quotes the line's start.
Result<Notice> read_notice(std::string_view line);
Result<Answer> read_answer(std::string_view line);

}  // namespace standfast::recovery::consultation
