#include "request.hpp"

#include <memory>
#include <utility>

#include "function.hpp"
#include "interpreter.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

using enum Collective;

template <typename... Kinds>
bool is(Collective kind, Kinds... kinds) {
  return ((kind == kinds) || ...);
}

Cargo::Shared take(nb::handle object, std::string_view argument, Access access) {
  return std::make_shared<const Array>(object, argument, access);
}

}  // namespace

Request::Request(const Group& group, const Arguments& arguments) {
  call_.kind = arguments.kind;
  call_.options.replay = arguments.replay;
  refusal_ = refusal_of([&] { parse(group, arguments); });
  if (!refusal_.empty()) input_ = output_ = nullptr;
}

void Request::parse(const Group& group, const Arguments& arguments) {
  const Collective kind = call_.kind;
  call_.options.timeout = parse_timeout(arguments.timeout);
  label_ = parse_text(arguments.label, "label");
  if (!arguments.refusal.empty()) throw Refusal(arguments.refusal);

  const bool to_root = is(kind, reduce, gather, gatherv);
  const bool from_root = is(kind, scatter, scatterv);
  if (to_root || from_root || is(kind, broadcast, fan_in, fan_out)) {
    call_.root = parse_rank(arguments.root, "root");
  }
  if (is(kind, barrier, fan_in, fan_out)) return;

  const bool root = call_.root == group.rank();
  take_arrays(arguments, root || !from_root, root || !to_root);
  take_tables(arguments, group.size());
  if (!is(kind, allreduce, reduce, reduce_scatter, reduce_scatterv)) return;
  if (PyCallable_Check(arguments.op.ptr()) != 0) {
    call_.op = Op::custom;
    call_.combine = combine_with(arguments.op, arguments.array, input_->element());
  } else {
    call_.op = parse_op(arguments.op);
  }
}

void Request::take_arrays(const Arguments& arguments, bool reads, bool writes) {
  const bool in_place =
      call_.kind == broadcast ||
      (is(call_.kind, allreduce, reduce, alltoall, alltoallv) && arguments.out.is_none());
  if (in_place && writes) {
    input_ = output_ = take(arguments.array, "the array", Access::write);
    return;
  }
  if (reads) input_ = take(arguments.array, "the array", Access::read);
  if (writes) output_ = take(arguments.out, "out", Access::write);
}

void Request::take_tables(const Arguments& arguments, int ranks) {
  const auto tables = [&](const std::string& prefix, nb::handle counts, nb::handle offsets) {
    Tables read{parse_table(counts, prefix + "counts", ranks), {}};
    if (!offsets.is_none()) read.offsets = parse_table(offsets, prefix + "offsets", ranks);
    return read;
  };
  if (input_ && is(call_.kind, scatterv, reduce_scatterv, alltoallv)) {
    input_tables_ = tables("", arguments.counts, arguments.offsets);
  }
  if (output_ && is(call_.kind, allgatherv, gatherv)) {
    output_tables_ = tables("", arguments.counts, arguments.offsets);
  }
  if (call_.kind == alltoallv) {
    const bool same =
        input_ == output_ && arguments.out_counts.is_none() && arguments.out_offsets.is_none();
    output_tables_ =
        same ? input_tables_ : tables("out_", arguments.out_counts, arguments.out_offsets);
  }
}

nb::object Request::issue(const SharedGroup& group, const Ties& ties, bool wait) const {
  Cargo cargo;
  std::shared_ptr<Flight> flight;
  const std::string unloaded = refusal_of([&] {
    if (!wait) flight = std::make_shared<Flight>();
    cargo.load(input_, output_, ties);
    if (wait && cargo.is_counted_copy()) flight = std::make_shared<Flight>();
  });

  Call call = call_;
  call.input = cargo.input();
  call.output = cargo.output();
  call.input_parts = {input_tables_.counts, input_tables_.offsets};
  call.output_parts = {output_tables_.counts, output_tables_.offsets};
  call.options.label = label_;
  call.refusal = refusal_.empty() ? unloaded : refusal_;

  if (flight) {
    return flight->launch(Traffic::collective, group, std::move(cargo), wait,
                          [&] { return group->start(call); });
  }
  run_with(cargo, [&] { return group->run(call); });
  return nb::none();
}

}  // namespace standfast::python
