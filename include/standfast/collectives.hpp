// The collectives by name, written once for their three forms.
#pragma once

#include "standfast/call.hpp"
#include "standfast/types.hpp"

namespace standfast {

/// Each method hands a Call to `Form::issue`, which runs, starts or prepares it.
///
/// An input and an output either do not overlap, or the call is in place: they are the same buffer,
/// or one is exactly this rank's part of the other. A buffer or a table that only the root uses is
/// ignored on the others.
template <typename Form, typename Return>
class Collectives {
 public:
  Return barrier(const Options& options = {}) { return pass({.options = options}); }
  /// The root returns only when all have arrived. So do the others, since all learn the outcome.
  Return fan_in(int root, const Options& options = {}) {
    return pass({.kind = Collective::fan_in, .root = root, .options = options});
  }
  /// No rank returns before the root has arrived.
  Return fan_out(int root, const Options& options = {}) {
    return pass({.kind = Collective::fan_out, .root = root, .options = options});
  }
  Return broadcast(Output data, int root, const Options& options = {}) {
    return move(Collective::broadcast, {}, {}, data, {}, root, options);
  }

  Return allreduce(Input input, Output output, const Operator& op, const Options& options = {}) {
    return fold(Collective::allreduce, input, {}, output, op, 0, options);
  }
  Return allreduce(Output data, const Operator& op, const Options& options = {}) {
    return allreduce(data, data, op, options);
  }
  Return reduce(Input input, Output output, const Operator& op, int root,
                const Options& options = {}) {
    return fold(Collective::reduce, input, {}, output, op, root, options);
  }
  Return reduce(Output data, const Operator& op, int root, const Options& options = {}) {
    return reduce(data, data, op, root, options);
  }
  /// Rank r gets the reduction of everyone's part r.
  Return reduce_scatter(Input input, Output output, const Operator& op,
                        const Options& options = {}) {
    return fold(Collective::reduce_scatter, input, {}, output, op, 0, options);
  }
  Return reduce_scatterv(Input input, Parts parts, Output output, const Operator& op,
                         const Options& options = {}) {
    return fold(Collective::reduce_scatterv, input, parts, output, op, 0, options);
  }

  /// Part r of the output is rank r's input.
  Return allgather(Input input, Output output, const Options& options = {}) {
    return move(Collective::allgather, input, {}, output, {}, 0, options);
  }
  Return allgatherv(Input input, Output output, Parts parts, const Options& options = {}) {
    return move(Collective::allgatherv, input, {}, output, parts, 0, options);
  }
  Return gather(Input input, Output output, int root, const Options& options = {}) {
    return move(Collective::gather, input, {}, output, {}, root, options);
  }
  Return gatherv(Input input, Output output, Parts parts, int root, const Options& options = {}) {
    return move(Collective::gatherv, input, {}, output, parts, root, options);
  }

  /// Rank r's output is part r of the root's input.
  Return scatter(Input input, Output output, int root, const Options& options = {}) {
    return move(Collective::scatter, input, {}, output, {}, root, options);
  }
  Return scatterv(Input input, Parts parts, Output output, int root, const Options& options = {}) {
    return move(Collective::scatterv, input, parts, output, {}, root, options);
  }

  /// Part r of the output is rank r's part for this rank.
  Return alltoall(Input input, Output output, const Options& options = {}) {
    return move(Collective::alltoall, input, {}, output, {}, 0, options);
  }
  Return alltoall(Output data, const Options& options = {}) {
    return alltoall(data, data, options);
  }
  /// In place, both tables must be the same.
  Return alltoallv(Input input, Parts input_parts, Output output, Parts output_parts,
                   const Options& options = {}) {
    return move(Collective::alltoallv, input, input_parts, output, output_parts, 0, options);
  }

 private:
  friend Form;
  Collectives() = default;

  Return pass(const Call& call) { return static_cast<Form*>(this)->issue(call); }
  Return move(Collective kind, Input input, Parts from, Output output, Parts to, int root,
              const Options& options) {
    return pass({kind, input, output, Op::sum, root, options, {}, from, to});
  }
  Return fold(Collective kind, Input input, Parts from, Output output, const Operator& op, int root,
              const Options& options) {
    return pass({kind, input, output, op.op, root, options, {}, from, {}, op.combine});
  }
};

}  // namespace standfast
