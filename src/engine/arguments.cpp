#include "engine/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>

#include "base/limits.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using schedule::Stretch;

template <typename... Values>
[[noreturn]] void object(fmt::format_string<Values...> text, Values&&... values) {
  throw Objection(fmt::format(text, std::forward<Values>(values)...));
}

void check_apart(const char* role, std::vector<Stretch> parts) {
  std::erase_if(parts, [](const Stretch& part) { return part.size() == 0; });
  std::ranges::sort(parts, {}, &Stretch::begin);
  const auto collide = [](const Stretch& a, const Stretch& b) { return a.end > b.begin; };
  if (std::ranges::adjacent_find(parts, collide) != parts.end())
    object("parts of the {} overlap", role);
}

}  // namespace

std::string name_elements(const Input& buffer) {
  if (buffer.element_bytes() == size_of(buffer.type)) return std::string(name_of(buffer.type));
  if (buffer.type != DataType::byte) return fmt::format("{} with an index", name_of(buffer.type));
  return fmt::format("elements of {} bytes", buffer.width);
}

std::optional<Duration> checked_timeout(std::optional<Seconds> timeout) {
  if (!timeout) return std::nullopt;
  if (!(timeout->count() >= 0)) object("the timeout is {} s", timeout->count());
  return to_duration(*timeout);
}

void check_rank(const char* role, int rank, std::size_t size) {
  if (rank < 0 || static_cast<std::size_t>(rank) >= size) {
    object("{} {} is not one of the {} ranks", role, rank, size);
  }
}

void check_buffer(const char* role, const Input& buffer) {
  if (!is_known(buffer.type)) object("the {} has an unknown type", role);
  const std::size_t element = buffer.element_bytes();
  if (element != size_of(buffer.type) && buffer.type != DataType::byte &&
      element != kLocatedBytes) {
    object("the {} is {}, whose elements cannot have {} bytes", role, name_of(buffer.type),
           element);
  }
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(buffer.count, element, &bytes) || bytes > limits::kBufferBytes) {
    object("the {} has {} elements, more than any memory holds", role, buffer.count);
  }
  if (buffer.data == nullptr && buffer.count > 0) object("the {} is null", role);
}

void check_same_elements(const Input& input, const Input& output) {
  if (input.type != output.type || input.element_bytes() != output.element_bytes()) {
    object("the input is {} and the output is {}", name_elements(input), name_elements(output));
  }
}

void check_operator(const Call& call, const Input& elements) {
  const std::size_t element = elements.element_bytes();
  if (call.op == Op::custom) {
    if (!call.combine || !*call.combine) object("the operator has no function");
    if (element > limits::kCustomElementBytes) {
      object("an element has {} bytes, and the limit for a function is {}", element,
             limits::kCustomElementBytes);
    }
    return;
  }
  const bool located = call.op == Op::minloc || call.op == Op::maxloc;
  if (!kernels::can_reduce(elements.type, call.op) ||
      element != (located ? kLocatedBytes : size_of(elements.type))) {
    object("{} is not defined on {}", name_of(call.op), name_elements(elements));
  }
}

void check_count(const char* role, const Input& buffer, std::size_t parts, std::size_t each) {
  std::size_t needed = 0;
  if (__builtin_mul_overflow(parts, each, &needed) || buffer.count != needed) {
    object("the {} has {} elements and needs {}{}", role, buffer.count,
           parts > 1 ? fmt::format("{} x ", parts) : "", each);
  }
}

std::vector<Stretch> checked_parts(const char* role, const Input& buffer, const Parts& parts,
                                   std::size_t ranks, bool written) {
  if (parts.counts.size() != ranks)
    object("the {} has {} counts for {} ranks", role, parts.counts.size(), ranks);
  if (!parts.offsets.empty() && parts.offsets.size() != ranks) {
    object("the {} has {} offsets for {} ranks", role, parts.offsets.size(), ranks);
  }
  std::vector<Stretch> stretches(ranks);
  std::uint64_t next = 0;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::uint64_t count = parts.counts[rank];
    if (count == 0) continue;
    const std::uint64_t first = parts.offsets.empty() ? next : parts.offsets[rank];
    if (first > buffer.count || count > buffer.count - first) {
      object("the {} has {} elements, and part {} is {} of them from offset {}", role, buffer.count,
             rank, count, first);
    }
    next = first + count;
    stretches[rank] = {first * buffer.element_bytes(), next * buffer.element_bytes()};
  }
  if (written && !parts.offsets.empty()) check_apart(role, stretches);
  return stretches;
}

bool overlap(std::span<const std::byte> input, std::span<const std::byte> output) {
  const std::less<> before;
  return !input.empty() && !output.empty() && before(input.data(), output.data() + output.size()) &&
         before(output.data(), input.data() + input.size());
}

}  // namespace standfast::engine
