#include "state/course.hpp"

#include <array>
#include <bit>

#include "base/try.hpp"

namespace standfast::state {

Status Course::vote(wire::Kind kind, Ballot& ballot, const Status& own, std::string_view label) {
  context.flush();
  auto words = std::bit_cast<std::array<std::uint64_t, sizeof ballot / sizeof ballot.stop>>(ballot);
  const std::string_view refusal = own.ok() ? std::string_view() : own.error().message();
  engine::Operation operation(
      kind,
      {.input = words, .output = words, .op = Op::max, .options = {label}, .refusal = refusal},
      team.place());
  SF_TRY(context.run(operation));
  ballot = std::bit_cast<Ballot>(words);
  return {};
}

bool Course::is_fault(const Status& status) const {
  if (status.ok() || !context.broken()) return false;
  const Error& error = status.error();
  if (error.kind() == ErrorKind::aborted)
    return !error.ranks().empty() && error.ranks().front() != number(team.self);
  return error.kind() == ErrorKind::peer_failed || error.kind() == ErrorKind::timeout;
}

}  // namespace standfast::state
