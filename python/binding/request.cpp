#include "request.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cmath>
#include <new>

namespace standfast::python {
namespace {

constexpr double kLongestTimeout = 1e9;  // Thirty years, which still fits in nanoseconds.

std::string shown(nb::handle object) {
  const bool brief = nb::isinstance<nb::str>(object) || nb::isinstance<nb::float_>(object) ||
                     nb::isinstance<nb::int_>(object) || object.is_none();
  return brief ? nb::repr(object).c_str() : "an object of type " + type_of(object);
}

Op parse_op(nb::handle object) {
  std::string_view name;
  if (nb::try_cast(object, name)) {
    const auto* found = std::ranges::find(detail::kOps, name);
    if (found != detail::kOps.end()) return static_cast<Op>(found - detail::kOps.begin());
    if (name == "prod") return Op::product;
    if (name == "avg") return Op::average;
  }
  std::string known;
  for (const std::string_view each : detail::kOps) known.append(each).append(", ");
  throw Refusal("op", "must be one of " + known + "not " + shown(object));
}

int parse_root(nb::handle object) {
  int root = 0;
  if (PyIndex_Check(object.ptr()) != 0 && nb::try_cast(object, root)) return root;
  throw Refusal("root", "must be a rank, not " + shown(object));
}

std::string_view parse_label(nb::handle object) {
  std::string_view label;
  if (object.is_none() || nb::try_cast(object, label)) return label;
  throw Refusal("label", "must be a str, not " + shown(object));
}

std::optional<Seconds> parse_timeout(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  double seconds = 0;
  if (!nb::try_cast(object, seconds) || std::isnan(seconds) || seconds < 0) {
    throw Refusal("timeout", "must be a number of seconds, 0 or more, not " + shown(object));
  }
  return Seconds(std::min(seconds, kLongestTimeout));
}

}  // namespace

Request::Request(const Arguments& arguments, bool hold_faults)
    : hold_faults_(hold_faults), refusal_(arguments.refusal) {
  call_.kind = arguments.kind;
  call_.options.replay = arguments.replay;
  try {
    parse(arguments);
  } catch (const Refusal& refusal) {
    refusal_ = refusal.what();
  } catch (const nb::python_error& error) {
    refusal_ = std::string("reading the arguments raised ") + type_of(error.value());
  } catch (const std::bad_alloc&) {
    refusal_ = "there is no memory for a packed copy of a strided array";
  } catch (const std::length_error&) {
    refusal_ = "a strided array is too large for a packed copy";
  }
  call_.options.label = label_;
  call_.refusal = refusal_;
}

void Request::parse(const Arguments& arguments) {
  call_.options.timeout = parse_timeout(arguments.timeout);
  label_ = parse_label(arguments.label);
  if (call_.kind == Collective::barrier || !refusal_.empty()) return;
  if (call_.kind == Collective::allreduce) call_.op = parse_op(arguments.op);
  if (call_.kind == Collective::broadcast) call_.root = parse_root(arguments.root);

  if (call_.kind == Collective::broadcast) {
    call_.output = output_.emplace(arguments.array, "the array", Access::write).buffer();
  } else if (call_.kind == Collective::allreduce && arguments.out.is_none()) {
    call_.output = output_.emplace(arguments.array, "the array", Access::write).buffer();
    call_.input = call_.output;
  } else {
    call_.input = input_.emplace(arguments.array, "the array", Access::read).buffer();
    call_.output = output_.emplace(arguments.out, "out", Access::write).buffer();
  }
}

Status Request::finish(const Status& outcome) {
  const bool held = hold_faults_ && !outcome.ok() &&
                    (outcome.error().kind() == ErrorKind::peer_failed ||
                     outcome.error().kind() == ErrorKind::timeout);
  if (output_) {
    if (held) output_->spoil();
    if (held || outcome.ok()) output_->write_back();
  }
  input_.reset();
  output_.reset();
  return held ? Status() : outcome;
}

}  // namespace standfast::python
