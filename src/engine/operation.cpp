#include "engine/operation.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <cstring>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "kernels/checksum.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using wire::Kind;
using Objection = std::optional<std::string>;

template <typename Void>
Objection check_buffer(const Buffer<Void>& buffer, const char* role) {
  if (!is_known(buffer.type)) return fmt::format("the {} has an unknown type", role);
  if (buffer.count > limits::kBufferBytes) {
    return fmt::format("the {} has {} elements, more than any memory holds", role, buffer.count);
  }
  if (buffer.data == nullptr && buffer.count > 0) return fmt::format("the {} is null", role);
  return std::nullopt;
}

/// The output holds `parts` inputs, and the input may be part `own` of it.
Objection check_pair(const Call& call, std::size_t parts, std::size_t own) {
  if (auto objection = check_buffer(call.input, "input")) return objection;
  if (call.input.type != call.output.type) {
    return fmt::format("the input is {} and the output is {}", name_of(call.input.type),
                       name_of(call.output.type));
  }
  std::size_t needed = 0;
  if (__builtin_mul_overflow(call.input.count, parts, &needed) || call.output.count != needed) {
    return fmt::format("the output has {} elements and needs {}{}", call.output.count,
                       parts > 1 ? fmt::format("{} x ", parts) : "", call.input.count);
  }
  const std::size_t bytes = call.input.count * size_of(call.input.type);
  const auto input = reinterpret_cast<std::uintptr_t>(call.input.data);
  const auto output = reinterpret_cast<std::uintptr_t>(call.output.data);
  if (input != output + (own * bytes) && input < output + (parts * bytes) &&
      output < input + bytes) {
    return "the input overlaps the output, and is not exactly in place";
  }
  return std::nullopt;
}

Objection check(Kind kind, const Call& call, Place place) {
  if (!call.refusal.empty()) return std::string(call.refusal);
  if (call.options.label.size() > limits::kLabelBytes) {
    return fmt::format("the label has {} bytes, and the limit is {}", call.options.label.size(),
                       limits::kLabelBytes);
  }
  if (call.options.timeout && !(call.options.timeout->count() >= 0)) {
    return fmt::format("the timeout is {} s", call.options.timeout->count());
  }
  if (kind == Kind::barrier) return std::nullopt;
  if (auto objection = check_buffer(call.output, "output")) return objection;
  if (wire::has_root(kind)) {
    if (call.root >= 0 && static_cast<std::size_t>(call.root) < place.size) return std::nullopt;
    return fmt::format("root {} is not one of the {} ranks", call.root, place.size);
  }
  if (kind == Kind::allgather) return check_pair(call, place.size, index_of(place.rank));
  if (auto objection = check_pair(call, 1, 0)) return objection;
  if (!is_known(call.op) || !kernels::can_reduce(call.input.type, call.op)) {
    return fmt::format("{} is not defined on {}", name_of(call.op), name_of(call.input.type));
  }
  return std::nullopt;
}

}  // namespace

Operation::Operation(Kind kind, const Call& call, Place place)
    : signature{.kind = kind}, replay(call.options.replay) {
  if (Objection objection = check(kind, call, place)) [[unlikely]] {
    signature.refused = true;
    refusal = std::move(*objection);
    return;
  }
  label = call.options.label;
  if (!label.empty()) signature.label = kernels::checksum(std::as_bytes(std::span(label))) | 1U;
  if (call.options.timeout) timeout = to_duration(*call.options.timeout);
  if (kind == Kind::barrier) return;

  signature.type = call.output.type;
  output = static_cast<std::byte*>(call.output.data);
  result_bytes = call.output.count * size_of(signature.type);
  if (wire::has_root(kind)) {
    signature.root = call.root;
    signature.count = call.output.count;
    if (Rank{call.root} == place.rank) input = std::exchange(output, nullptr);
  } else {
    signature.count = call.input.count;
    input = static_cast<const std::byte*>(call.input.data);
  }
  if (wire::reduces(kind)) signature.op = call.op;
  bytes = signature.count * size_of(signature.type);
}

Status Operation::adopt(const wire::Outcome& outcome) const {
  if (outcome.failure) return wire::to_error(*outcome.failure);
  if (outcome.output.size() != result_bytes) {
    return Error(ErrorKind::system, "the result that was handed over has the wrong size");
  }
  if (output != nullptr && result_bytes > 0)
    std::memcpy(output, outcome.output.data(), result_bytes);
  return {};
}

std::string name_operation(std::string_view kind, Sequence sequence) {
  return fmt::format("{} #{} on group \"world\"", kind, number(sequence));
}

}  // namespace standfast::engine
