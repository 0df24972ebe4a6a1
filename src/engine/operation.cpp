#include "engine/operation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "base/bytes.hpp"
#include "base/limits.hpp"
#include "engine/arguments.hpp"
#include "kernels/checksum.hpp"

namespace standfast::engine {
namespace {

using wire::Pattern;

/// Which of a call's buffers this rank uses, and which of them have a part for each rank.
struct Roles {
  Roles(const wire::Traits& traits, bool root) {
    const Pattern pattern = traits.pattern;
    const bool from_root = pattern == Pattern::broadcast || pattern == Pattern::scatter;
    const bool served = !traits.rooted || root;
    reads = served || !from_root;
    writes = pattern == Pattern::broadcast ? !root : served || from_root;
    input_in_parts = reads && (pattern == Pattern::scatter || pattern == Pattern::alltoall ||
                               pattern == Pattern::reduce_scatter);
    output_in_parts = writes && (pattern == Pattern::gather || pattern == Pattern::alltoall);
  }

  bool reads = false;
  bool writes = false;
  bool input_in_parts = false;
  bool output_in_parts = false;
};

/// The elements in each rank's part, of a collective without tables.
std::size_t checked_part(const Roles& roles, const Input& input, const Input& output,
                         std::size_t ranks) {
  if (roles.input_in_parts && roles.output_in_parts && input.count % ranks != 0) {
    throw Objection(
        fmt::format("the input's {} elements do not divide among {} ranks", input.count, ranks));
  }
  std::size_t each = roles.reads && !roles.input_in_parts ? input.count : output.count;
  if (roles.input_in_parts && roles.output_in_parts) each = input.count / ranks;
  if (roles.reads) check_count("input", input, roles.input_in_parts ? ranks : 1, each);
  if (roles.writes) check_count("output", output, roles.output_in_parts ? ranks : 1, each);
  return each;
}

bool is_in_place(const Operation& operation, const Roles& roles, std::size_t self) {
  const std::byte* input = operation.input.data();
  const std::byte* output = operation.output.data();
  if (roles.input_in_parts == roles.output_in_parts) {
    return input == output && operation.input_parts == operation.output_parts;
  }
  return roles.input_in_parts ? output == input + operation.input_layout()[self].begin
                              : input == output + operation.output_layout()[self].begin;
}

std::uint64_t checksum_of(std::string_view label, std::size_t unusual_width) {
  if (label.empty() && unusual_width == 0) return 0;
  return ((kernels::checksum(std::as_bytes(std::span(label))) + unusual_width) << 1U) | 1U;
}

}  // namespace

Operation::Operation(wire::Kind of_kind, const Call& call, Place place)
    : Task(of_kind), checked_for(place), signature{.kind = kind}, replay(call.options.replay) {
  try {
    set_up(call, place);
    return;
  } catch (const Objection& objection) {
    refusal = objection.what();
  } catch (const std::bad_alloc&) {
    refusal = "out of memory";  // Short enough to need none.
  }
  refuse();
}

void Operation::refuse() {
  signature = {.kind = kind, .refused = true};
  input = output = {};
  bytes = 0;
}

void Operation::set_up(const Call& call, Place place) {
  if (!call.refusal.empty()) throw Objection(std::string(call.refusal));
  if (kind == wire::Kind::unknown) throw Objection("there is no such collective");
  if (call.options.timeout) timeout = checked_timeout(call.options.timeout);
  if (call.options.label.size() > limits::kLabelBytes) {
    throw Objection(fmt::format("the label has {} bytes, and the limit is {}",
                                call.options.label.size(), limits::kLabelBytes));
  }
  label = call.options.label;
  if (traits().rooted) check_rank("root", signature.root = call.root, place.size);
  if (traits().pattern == Pattern::none) {
    signature.details = checksum_of(label, 0);
    return;
  }

  const Roles roles(traits(), Rank{call.root} == place.rank);
  const bool broadcast = traits().pattern == Pattern::broadcast;
  const Input from = broadcast ? Input(call.output) : call.input;
  const Input elements = roles.reads ? from : Input(call.output);
  if (roles.reads) check_buffer(broadcast ? "output" : "input", from);
  if (roles.writes) check_buffer("output", call.output);
  if (roles.reads && roles.writes) check_same_elements(from, call.output);
  if (roles.reads) input = {static_cast<const std::byte*>(from.data), from.bytes()};
  if (roles.writes) output = {static_cast<std::byte*>(call.output.data), call.output.bytes()};
  signature.type = elements.type;
  element_bytes = elements.element_bytes();
  signature.details =
      checksum_of(label, element_bytes == size_of(elements.type) ? 0 : element_bytes);

  if (wire::reduces(kind)) {
    check_operator(call, elements);
    signature.op = call.op;
    if (call.op == Op::custom) combine = call.combine;
  }
  if (traits().varied) {
    if (roles.input_in_parts)
      input_parts =
          checked_parts("input", from, call.input_parts, place.size, overlap(input, output));
    if (roles.output_in_parts)
      output_parts = checked_parts("output", call.output, call.output_parts, place.size, true);
  } else {
    const std::size_t each = checked_part(roles, from, call.output, place.size);
    signature.count = traits().pattern == Pattern::alltoall ? from.count : each;
    bytes = each * element_bytes;
  }
  if (overlap(input, output) && !is_in_place(*this, roles, index_of(place.rank))) {
    throw Objection("the input overlaps the output, and is not exactly in place");
  }
}

Status Operation::adopt(const wire::Outcome& outcome) const {
  if (outcome.failure) return wire::to_error(*outcome.failure);
  if (output.empty()) return {};
  if (outcome.output.size() != output.size()) {
    return Error(ErrorKind::system, "the result that was handed over has the wrong size");
  }
  copy_bytes(outcome.output, output.data());
  return {};
}

std::string name_operation(std::string_view kind, Sequence sequence, std::string_view group) {
  return fmt::format("{} #{} on group \"{}\"", kind, number(sequence), group);
}

}  // namespace standfast::engine
