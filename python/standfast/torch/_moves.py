"""A checked call as c10d's plainest collectives, on copies that only the other backend sees.

That backend may go on with a call that was given up, so it never gets the script's tensors.
"""

from typing import Any

import torch
from torch._C import _distributed_c10d as c10d

from standfast._native import Collective
from standfast.torch._call import Call
from standfast.torch._signature import REDUCTIONS

_OPS = {
    "sum": "SUM",
    "average": "AVG",
    "product": "PRODUCT",
    "min": "MIN",
    "max": "MAX",
    "bit_and": "BAND",
    "bit_or": "BOR",
    "bit_xor": "BXOR",
}
_BOOL_OPS = {"bit_or": "max", "bit_and": "min"}  # Not every backend has the bitwise ones.


class Move:
    """Making it reads the call's input. `start` and `result` touch only what it owns."""

    def __init__(self, call: Call, like: torch.Tensor, rank: int, ranks: int) -> None:
        self._kind, self._root, self._rank, self._ranks = call.kind, call.root, rank, ranks
        self._op = _BOOL_OPS.get(call.op, call.op) if like.dtype is torch.bool else call.op
        self._counts, self._out_counts = list(call.counts or ()), list(call.out_counts or ())
        given, taken = (0 if each is None else each.numel() for each in (call.tensor, call.out))
        room = given
        if call.kind is Collective.allgatherv:  # Every part is padded to the longest.
            room = max(self._counts)
            taken = room * ranks
        elif call.kind in (Collective.allreduce, Collective.reduce, Collective.reduce_scatterv):
            taken = 0
        self._input, self._output = like.new_empty(room), like.new_empty(taken)
        if call.tensor is not None:
            self._input[:given].view(call.tensor.shape).copy_(call.tensor.detach())

    def start(self, group: Any) -> Any:
        """Gives the other backend's work."""
        given, taken = self._input, self._output
        if self._kind not in REDUCTIONS:  # As bytes, which every backend can move.
            given, taken = given.view(torch.uint8), taken.view(torch.uint8)
        elif given.is_complex():
            given, taken = (torch.view_as_real(each).view(-1) for each in (given, taken))
        match self._kind:
            case Collective.allreduce | Collective.reduce_scatterv:
                return group.allreduce([given], self._options(c10d.AllreduceOptions))
            case Collective.reduce:
                return group.reduce([given], self._options(c10d.ReduceOptions))
            case Collective.reduce_scatter:
                options = self._options(c10d.ReduceScatterOptions)
                return group._reduce_scatter_base(taken, given, options)
            case Collective.broadcast:
                return group.broadcast([given], self._options(c10d.BroadcastOptions))
            case Collective.allgather | Collective.allgatherv:
                return group._allgather_base(taken, given, self._options(c10d.AllgatherOptions))
            case Collective.gather:
                return group.gather(self._dealt(taken), [given], self._options(c10d.GatherOptions))
            case Collective.scatter:
                options = self._options(c10d.ScatterOptions)
                return group.scatter([taken], self._dealt(given), options)
            case Collective.alltoallv:
                out_bytes, in_bytes = (
                    [count * self._input.itemsize for count in table]
                    for table in (self._out_counts, self._counts)
                )
                options = self._options(c10d.AllToAllOptions)
                return group.alltoall_base(taken, given, out_bytes, in_bytes, options)
        raise NotImplementedError(f"{self._kind.name} is not supported")

    def _options(self, kind: Any) -> Any:
        options = kind()
        if hasattr(options, "reduceOp"):
            options.reduceOp = getattr(c10d.ReduceOp, _OPS[self._op])
        if hasattr(options, "rootRank"):
            options.rootRank = self._root
        return options

    def _dealt(self, whole: torch.Tensor) -> list[list[torch.Tensor]]:
        return [list(whole.tensor_split(self._ranks))] if self._rank == self._root else []

    def result(self) -> torch.Tensor:
        match self._kind:
            case Collective.allreduce | Collective.reduce | Collective.broadcast:
                return self._input
            case Collective.reduce_scatterv:
                return self._input.split_with_sizes(self._counts)[self._rank]
            case Collective.allgatherv:
                rows = zip(self._output.tensor_split(self._ranks), self._counts, strict=True)
                return torch.cat([row[:count] for row, count in rows])
        return self._output
