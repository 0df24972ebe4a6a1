#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/context.hpp"
#include "state/team.hpp"

namespace standfast::state::checkpoint {

/// What some ranks have against a checkpoint or its folder.
struct Finding {
  enum class Grade : std::uint8_t { none, unverified, damage, refusal };

  /// An invalid argument is a refusal, and any other error is damage.
  static Finding of(const Status& status);
  /// An invalid argument that blames the ranks.
  [[nodiscard]] Error error(std::string_view subject) const;

  Grade grade = Grade::none;
  std::string text{};
  std::vector<Rank> ranks{};
};

/// The collectives by which the members stay of one mind. The first of them leads: it lists the
/// folder and tidies it, for all.
class Council {
 public:
  Council(Context& context, const Team& team) : context_(context), team_(team) {}

  [[nodiscard]] bool leads() const { return team_.self == team_.members.front(); }

  Status meet() const;
  /// Gives all members the leader's words.
  Status follow(std::span<std::uint64_t> words) const;
  /// The gravest of all members' findings, with the text of the first who has it.
  [[nodiscard]] Result<Finding> weigh(const Finding& own) const;
  /// Any member's error is the error of all.
  Status require(const Status& own, std::string_view subject) const;

 private:
  [[nodiscard]] Result<Bytes> gather(std::span<const std::byte> own) const;

  Context& context_;
  const Team& team_;
};

}  // namespace standfast::state::checkpoint
