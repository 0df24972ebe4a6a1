#include "state/setup_record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <span>

#include "base/limits.hpp"

namespace standfast::state {
namespace {

std::string describe(wire::Kind kind, DataType type, std::uint64_t count) {
  if (count == 0) return std::string(wire::name_of(kind));
  return fmt::format("{} of {} {}", wire::name_of(kind), count, name_of(type));
}

/// Where an operation's result lies. A broadcast's root holds it in its input.
std::span<std::byte> result_of(const engine::Operation& operation) {
  if (operation.traits().pattern != wire::Pattern::broadcast || operation.input.empty())
    return operation.output;
  // A root passes it as an Output.
  return {const_cast<std::byte*>(operation.input.data()), operation.input.size()};
}

}  // namespace

void Recorder::note(std::uint64_t group, const engine::Operation& operation) {
  const wire::Signature& signature = operation.signature;
  if (record_.overflowed || wire::is_vote(signature.kind)) return;
  std::span<std::byte> result =
      operation.status.ok() ? result_of(operation) : std::span<std::byte>();
  if (operation.replay != Replay::best_effort) {
    bytes_ += result.size();
  } else if (result.size() <= limits::kRecordBytes - best_effort_bytes_) {
    best_effort_bytes_ += result.size();
  } else {
    result = {};
  }
  if (bytes_ > limits::kRecordBytes || record_.calls.size() == limits::kRecordCalls) {
    record_ = {.overflowed = true};
    return;
  }
  try {
    wire::Outcome outcome{Bytes(result.begin(), result.end()), std::nullopt};
    if (!operation.status.ok()) outcome.failure = wire::to_failure(operation.status.error());
    record_.calls.push_back(
        {group, signature.kind, signature.type, signature.count, std::move(outcome)});
  } catch (const std::bad_alloc&) {
    record_ = {.overflowed = true};  // The operation has its outcome, on the other ranks too.
  }
}

Status Replayer::replay(std::uint64_t group, const engine::Operation& operation) {
  const wire::Signature& signature = operation.signature;
  const std::string asked = describe(signature.kind, signature.type, signature.count);
  ++replayed_;
  std::size_t& index = next_[group];
  while (index < record_.calls.size() && record_.calls[index].group != group) ++index;
  const auto refuse = [&](const std::string& reason) {
    return Error(ErrorKind::mismatch, fmt::format("a replacement cannot repeat set-up collective "
                                                  "#{} ({}): {}",
                                                  replayed_, asked, reason));
  };
  if (record_.overflowed) return refuse(explain_overflow());
  if (index >= record_.calls.size()) return refuse("its predecessor ran none before the loop");

  const wire::RecordedCall& call = record_.calls[index++];
  const std::string recorded = describe(call.kind, call.type, call.count);
  if (recorded != asked) return refuse("its predecessor ran " + recorded);
  if (call.outcome.failure) return wire::to_error(*call.outcome.failure);
  if (operation.replay == Replay::best_effort && call.outcome.output.empty()) return {};

  const std::span<std::byte> result = result_of(operation);
  if (call.outcome.output.size() != result.size()) return refuse("its result was not recorded");
  if (operation.replay == Replay::verify && operation.output.empty() &&
      !std::ranges::equal(result, call.outcome.output)) {
    return refuse("it is the root, and has another value than its predecessor sent");
  }
  std::vector<schedule::Stretch> parts = operation.output_parts;
  if (parts.empty()) parts.push_back({0, result.size()});
  for (const schedule::Stretch& part : parts) {
    std::copy_n(call.outcome.output.data() + part.begin, part.size(), result.data() + part.begin);
  }
  return {};
}

std::string explain_overflow() {
  return fmt::format(
      "the collectives before the loop passed the limit of {} calls or {} MiB, or of free memory",
      limits::kRecordCalls, limits::kRecordBytes / limits::kMiB);
}

}  // namespace standfast::state
