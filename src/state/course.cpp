#include "state/course.hpp"

#include <array>
#include <bit>

#include "base/try.hpp"

namespace standfast::state {
namespace {

template <typename Words>
Status agree_on_greatest(Course& course, wire::Kind kind, Words& values, const Status& own,
                         std::string_view label) {
  course.context.flush();
  auto words =
      std::bit_cast<std::array<std::uint64_t, sizeof values / sizeof(std::uint64_t)>>(values);
  const std::string_view refusal = own.ok() ? std::string_view() : own.error().message();
  engine::Operation operation(
      kind,
      {.input = words, .output = words, .op = Op::max, .options = {label}, .refusal = refusal},
      course.team.place());
  SF_TRY(course.context.run(operation));
  values = std::bit_cast<Words>(words);
  return {};
}

/// Whether a count that has just grown by `stride` has passed a multiple of `every`.
bool has_passed(std::uint64_t count, std::uint64_t stride, std::uint64_t every) {
  return every != 0 && count % every < stride;
}

}  // namespace

Status Course::vote(wire::Kind kind, Ballot& ballot, const Status& own, std::string_view label) {
  ballot.windows = context.has_windows() ? 1 : 0;
  SF_TRY(agree_on_greatest(*this, kind, ballot, own, label));
  fenced = ballot.windows != 0;
  return {};
}

Status Course::fence() {
  if (!fenced) return {};
  context.flush();
  engine::Operation operation(wire::Kind::barrier, {.options = {"the step's writes to windows"}},
                              team.place());
  return context.run(operation);
}

Status Course::take_bearings() {
  Bearings bearings{stopping ? 1U : 0U, position, interludes};
  SF_TRY(agree_on_greatest(*this, wire::Kind::resume, bearings, {}, {}));
  stopping = bearings.stopping != 0;
  position = bearings.position;
  interludes = bearings.interludes;
  return {};
}

std::optional<std::size_t> Course::due_interlude() const {
  for (std::size_t index = 0; interludes.stride != 0 && index < steps.interludes.size(); ++index) {
    const Interlude& interlude = steps.interludes[index];
    if ((interludes.done >> index & 1U) == 0 &&
        (finished() || has_passed(number(step), 1, interlude.every_steps) ||
         has_passed(position, interludes.stride, interlude.every_positions))) {
      return index;
    }
  }
  return std::nullopt;
}

bool Course::is_fault(const Status& status) const {
  if (status.ok() || !context.broken()) return false;
  const Error& error = status.error();
  if (error.kind() == ErrorKind::aborted)
    return !error.ranks().empty() && error.ranks().front() != number(team.self);
  return error.kind() == ErrorKind::peer_failed || error.kind() == ErrorKind::timeout;
}

}  // namespace standfast::state
