#include "engine/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/arguments.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using wire::Kind;

Kind kind_of(Access::Kind kind) {
  return static_cast<Kind>(number(Kind::put) + number(std::min(kind, Access::Kind::flush)));
}

void check_elements(const Input& buffer, const Shape& shape, bool as_bytes) {
  check_buffer("data", buffer);
  if (buffer.type == shape.type && buffer.element_bytes() == shape.element_bytes) return;
  if (as_bytes && shape.copies(buffer)) return;
  throw Objection(fmt::format("the data is {}, and the window holds {}", name_elements(buffer),
                              name_elements(shape.elements())));
}

void check_op(Op op, const Shape& shape) {
  if (op != Op::average && kernels::can_reduce(shape.type, op) &&
      kernels::element_bytes(shape.type, op) == shape.element_bytes)
    return;
  throw Objection(fmt::format("a window of {} has no operator {}", name_elements(shape.elements()),
                              name_of(op)));
}

}  // namespace

Request::Request(const Access& access, const Shape& of_window, Place place)
    : Message(kind_of(access.kind)),
      shape(&of_window),
      window(of_window.key),
      op(kind == Kind::accumulate ? access.op : Op::sum),
      immediate(access.options.immediate) {
  tag = access.offset;
  try {
    set_up(access, place);
  } catch (const Objection& objection) {
    refusal = objection.what();
  }
}

void Request::set_up(const Access& access, Place place) {
  if (access.kind > Access::Kind::flush) throw Objection("there is no such operation");
  check_rank("rank", access.rank, place.size);
  peer = Rank{access.rank};
  timeout = checked_timeout(access.options.timeout);
  if (immediate && !wire::is_write(kind))
    throw Objection("only a put or an accumulate has immediate data");
  if (kind == Kind::flush) return;

  const bool copies = kind == Kind::put || kind == Kind::get;
  if (kind != Kind::get) {
    check_elements(access.input, *shape, copies);
    input = {static_cast<const std::byte*>(access.input.data), access.input.bytes()};
  }
  if (!wire::is_write(kind)) {
    check_elements(access.output, *shape, copies);
    output = {static_cast<std::byte*>(access.output.data), access.output.bytes()};
  }
  if (kind == Kind::accumulate || kind == Kind::fetch_add) check_op(op, *shape);
  if (kind != Kind::fetch_add && kind != Kind::compare_swap) return;

  check_count("input", access.input, 1, kind == Kind::fetch_add ? 1 : 2);
  check_count("output", access.output, 1, 1);
  if (shape->element_bytes > limits::kCustomElementBytes) {
    throw Objection(fmt::format("an element has {} bytes, and the limit is {}",
                                shape->element_bytes, limits::kCustomElementBytes));
  }
}

void Request::check_bounds(Rank target) {
  const Shape& of_window = *std::exchange(shape, nullptr);
  if (kind == Kind::flush) return;
  if (!of_window.holds(target, tag, bytes())) {
    refusal = fmt::format("{} elements do not fit there: its window has {}",
                          bytes() / of_window.element_bytes, of_window.counts[index_of(target)]);
  }
  start = tag * of_window.element_bytes;
}

}  // namespace standfast::engine
