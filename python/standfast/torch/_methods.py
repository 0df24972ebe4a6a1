"""c10d's calls, by the names that its Python and its C++ look for in any version."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from standfast._errors import PeerFailed, Timeout
from standfast._native import Collective
from standfast.torch import _lowering, _sparse
from standfast.torch._arguments import SUM, as_list, flattened, listed, only, operator, options
from standfast.torch._call import Call
from standfast.torch._line import Line
from standfast.torch._replays import replay_for_caller
from standfast.torch._untraced import untraced
from standfast.torch._work import Work

_ALLREDUCE, _BROADCAST = Collective.allreduce, Collective.broadcast  # An enum is slow to ask.


@untraced
class Methods:
    """What a process group and the backend under it have in common."""

    line: Line

    def allreduce(self, tensors: Any, *given: Any, **named: Any) -> Work:
        opts, tensors = options(c10d.AllreduceOptions, given, named, "op"), as_list(tensors)
        if len(tensors) == 1 and opts.reduceOp == SUM:
            tensor = tensors[0]
            if tensor.is_sparse:
                return _sparse.allreduce(self.line, tensor, opts)
            if type(tensor) is Tensor and tensor.dtype is not torch.bool:
                return self.line.run(Call(_ALLREDUCE, tensor), opts, tensors)
        return self._allreduce(tensors, opts)

    def _allreduce(self, tensors: list[Tensor], opts: Any) -> Work:
        def lower() -> Call:
            tensor = only(tensors)
            return Call(_ALLREDUCE, tensor, None, operator(opts.reduceOp, tensor))

        return self.line.collective(_ALLREDUCE, opts, tensors, lower)

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: list[Tensor], *given: Any, **named: Any) -> Work:
        opts = options(c10d.AllreduceCoalescedOptions, given, named, "op")
        return self.line.collective(
            Collective.allreduce,
            opts,
            tensors,
            lambda: _lowering.allreduce_coalesced(tensors, opts.reduceOp),
        )

    def reduce(self, tensors: Any, *given: Any, **named: Any) -> Work:
        opts = options(c10d.ReduceOptions, given, named, "root", "op")

        def lower() -> Call:
            op = operator(opts.reduceOp, tensor := only(tensors))
            return Call(Collective.reduce, tensor, op=op, root=opts.rootRank)

        return self.line.collective(Collective.reduce, opts, as_list(tensors), lower)

    def broadcast(self, tensors: Any, *given: Any, **named: Any) -> Work:
        opts, replay = options(c10d.BroadcastOptions, given, named, "root"), replay_for_caller()
        tensors = as_list(tensors)
        if len(tensors) == 1 and type(tensors[0]) is Tensor:
            call = Call(_BROADCAST, tensors[0], root=opts.rootRank, replay=replay)
            return self.line.run(call, opts, tensors)
        return self.line.collective(
            _BROADCAST,
            opts,
            tensors,
            lambda: Call(_BROADCAST, only(tensors), root=opts.rootRank, replay=replay),
        )

    def allgather(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        return self.line.collective(
            Collective.allgather,
            options(c10d.AllgatherOptions, given, named),
            flattened(outputs),
            lambda: _lowering.allgather(listed(outputs), only(inputs), self.line.size),
        )

    def all_gather_single(self, output: Tensor, input: Tensor, *given: Any, **named: Any) -> Work:
        return self.line.collective(
            Collective.allgather,
            options(c10d.AllgatherOptions, given, named),
            [output],
            lambda: Call(Collective.allgather, input, output),
        )

    def allgather_coalesced(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        return self.line.collective(
            Collective.allgather,
            options(c10d.AllgatherOptions, given, named),
            flattened(outputs),
            lambda: _lowering.allgather_coalesced(outputs, inputs, self.line.size),
        )

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], *given: Any, **named: Any
    ) -> Work:
        return self.line.collective(
            Collective.allgather,
            options(c10d.AllgatherOptions, given, named),
            outputs,
            lambda: _lowering.allgather_single_coalesced(outputs, inputs, self.line.size),
        )

    def gather(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        opts = options(c10d.GatherOptions, given, named, "root")

        def lower() -> Call:
            parts = listed(outputs) if opts.rootRank == self.line.rank else None
            return _lowering.gather(parts, only(inputs), opts.rootRank, self.line.size)

        return self.line.collective(Collective.gather, opts, flattened(outputs), lower)

    def gather_single(self, output: Tensor, input: Tensor, *given: Any, **named: Any) -> Work:
        opts = options(c10d.GatherOptions, given, named, "root")
        out = output if opts.rootRank == self.line.rank else None
        return self.line.collective(
            Collective.gather,
            opts,
            [] if out is None else [out],
            lambda: Call(Collective.gather, input, out, root=opts.rootRank),
        )

    def scatter(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        opts, replay = options(c10d.ScatterOptions, given, named, "root"), replay_for_caller()

        def lower() -> Call:
            parts = listed(inputs) if opts.rootRank == self.line.rank else None
            call = _lowering.scatter(only(outputs), parts, opts.rootRank, self.line.size)
            call.replay = replay
            return call

        return self.line.collective(Collective.scatter, opts, as_list(outputs), lower)

    def reduce_scatter(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        opts = options(c10d.ReduceScatterOptions, given, named, "op")

        def lower() -> Call:
            parts = listed(inputs)
            return _lowering.reduce_scatter(only(outputs), parts, opts.reduceOp, self.line.size)

        return self.line.collective(Collective.reduce_scatter, opts, as_list(outputs), lower)

    def reduce_scatter_single(
        self, output: Tensor, input: Tensor, *given: Any, **named: Any
    ) -> Work:
        opts = options(c10d.ReduceScatterOptions, given, named, "op")
        return self.line.collective(
            Collective.reduce_scatter,
            opts,
            [output],
            lambda: _lowering.reduce_scatter_single(output, input, opts.reduceOp),
        )

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], *given: Any, **named: Any
    ) -> Work:
        opts, size = options(c10d.ReduceScatterOptions, given, named, "op"), self.line.size
        return self.line.collective(
            Collective.reduce_scatter,
            opts,
            outputs,
            lambda: _lowering.reduce_scatter_single_coalesced(outputs, inputs, opts.reduceOp, size),
        )

    def alltoall(
        self, outputs: list[Tensor], inputs: list[Tensor], *given: Any, **named: Any
    ) -> Work:
        return self.line.collective(
            Collective.alltoallv,
            options(c10d.AllToAllOptions, given, named),
            outputs,
            lambda: _lowering.alltoall(outputs, inputs, self.line.size),
        )

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int],
        input_split_sizes: Sequence[int],
        *given: Any,
        **named: Any,
    ) -> Work:
        return self.line.collective(
            Collective.alltoallv,
            options(c10d.AllToAllOptions, given, named),
            [output],
            lambda: _lowering.alltoall_single(
                output, input, output_split_sizes, input_split_sizes, self.line.size
            ),
        )

    def barrier(self, *given: Any, **named: Any) -> Work:
        opts = options(c10d.BarrierOptions, given, named)
        return self.line.collective(Collective.barrier, opts, [], lambda: Call(Collective.barrier))

    def monitored_barrier(self, timeout: Any = None, wait_all_ranks: bool = False) -> None:
        """Every barrier names all the late ranks. This one uses the words that scripts look for."""
        opts = options(c10d.BarrierOptions, (timeout,), {})
        if opts.timeout == timedelta(0):
            raise Timeout(f"Rank {self.line.rank} timed out in monitoredBarrier: its timeout is 0")
        try:
            self.barrier(opts).wait()
        except (Timeout, PeerFailed) as error:
            late = f"Rank{'s' * (len(error.ranks) > 1)} {', '.join(map(str, error.ranks))}"
            text = f"{late} failed to pass monitoredBarrier: {error}"
            raise type(error)(text, error.ranks) from None

    def send(self, tensors: list[Tensor], to: int, tag: int) -> Work:
        return self.line.send(tensors, to, tag)

    def recv(self, tensors: list[Tensor], source: int, tag: int) -> Work:
        return self.line.recv(tensors, source, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        return self.line.recv(tensors, None, tag)

    def set_timeout(self, timeout: timedelta) -> None:
        self.line.set_timeout(timeout)

    def abort(self) -> None:
        self.line.abort()

    def shutdown(self) -> None:
        self.line.close()

    def _get_sequence_number_for_group(self) -> int:
        return self.line.collectives

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    gather_into_tensor = gather_single
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
    _set_default_timeout = set_timeout
