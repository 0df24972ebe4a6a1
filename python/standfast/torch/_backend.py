"""The "standfast" backend: c10d's collectives over the world group."""

import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch._C import _to_dlpack
from torch._C._distributed_c10d import Store

from standfast import _native, _process
from standfast._errors import InvalidArgument
from standfast._native import Collective, Replay
from standfast.torch._work import Work

NAME = "standfast"

_OPS: dict[object, str] = {
    dist.ReduceOp.SUM: "sum",
    dist.ReduceOp.AVG: "average",
    dist.ReduceOp.PRODUCT: "product",
    dist.ReduceOp.MIN: "min",
    dist.ReduceOp.MAX: "max",
    dist.ReduceOp.BAND: "bit_and",
    dist.ReduceOp.BOR: "bit_or",
    dist.ReduceOp.BXOR: "bit_xor",
}
# As in PyTorch's other backends, arithmetic on booleans is logic.
_BOOL_OPS = {"sum": "bit_or", "max": "bit_or", "product": "bit_and", "min": "bit_and"}

# The functions of PyTorch's whose broadcasts a replacement treats specially. Parameters and buffers
# come with the repair, and may be too large to record. An object cannot be put back on the root.
_REPLAYS = {
    ("torch.distributed.utils", "_sync_params_and_buffers"): Replay.best_effort,
    ("torch.nn.parallel.distributed", "_distributed_broadcast_coalesced"): Replay.best_effort,
    ("torch.distributed.distributed_c10d", "broadcast_object_list"): Replay.verify,
}
_CALLERS_SEARCHED = 4

_UNSUPPORTED = """
    reduce gather gather_single gather_into_tensor scatter send recv recv_anysource
    reduce_scatter reduce_scatter_single _reduce_scatter_base alltoall all_to_all_single
    alltoall_base allreduce_coalesced allgather_coalesced all_gather_single_coalesced
    allgather_into_tensor_coalesced reduce_scatter_single_coalesced reduce_scatter_tensor_coalesced
    monitored_barrier start_coalescing end_coalescing splitGroup split_group abort
""".split()  # noqa: SIM905

#: How many collectives this process has issued through the backend.
issued = 0
# C++ holds only the base of a group, whose methods stop working once Python drops the object.
_groups: list[dist.ProcessGroup] = []


class _RefusalError(Exception):
    """Why this rank's tensors cannot be used. All ranks fail with it."""


def _only(tensors: Any) -> Any:
    if isinstance(tensors, torch.Tensor):
        return tensors
    if len(tensors) != 1:
        raise _RefusalError(f"a call takes one tensor, not a list of {len(tensors)}")
    return tensors[0]


def _memory(tensor: torch.Tensor) -> Any:
    if not tensor.is_cpu:
        raise _RefusalError(f"the tensor is on {tensor.device}, not in CPU memory")
    if tensor.layout is not torch.strided:
        raise _RefusalError(f"the tensor has layout {tensor.layout}; only dense ones are supported")
    try:
        return _to_dlpack(torch.view_as_real(tensor) if tensor.is_complex() else tensor)
    except (BufferError, RuntimeError) as error:
        raise _RefusalError(f"the tensor does not share its memory: {error}") from None


def _replay_of_broadcast() -> Replay:
    frame = sys._getframe(1).f_back
    for _ in range(_CALLERS_SEARCHED):
        if frame is None:
            break
        if replay := _REPLAYS.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name)):
            return replay
        frame = frame.f_back
    return Replay.restore


class ProcessGroup(dist.ProcessGroup):
    """All the job's ranks. A second such group labels its calls, since they share one order."""

    def __init__(self, store: Store, timeout: timedelta, label: str | None) -> None:
        self._world = _process.init()
        super().__init__(store, self._world.rank, self._world.size)
        self._label = label
        self._name = self._description = ""
        self.set_timeout(timeout)
        _groups.append(self)

    def set_timeout(self, timeout: timedelta) -> None:
        # PyTorch's default is no wish of the script's, so the job's --timeout applies.
        self._timeout = None if timeout == dist.default_pg_timeout else timeout.total_seconds()

    def _issue(
        self,
        kind: Collective,
        opts: Any,
        array: Any = None,
        out: Any = None,
        op: str = "sum",
        root: int = 0,
        replay: Replay = Replay.restore,
        refusal: str = "",
    ) -> _native.Work | None:
        global issued
        issued += 1
        timeout, wait = self._timeout, False
        if opts is not None:
            if (seconds := opts.timeout.total_seconds()) > 0:
                timeout = seconds
            wait = not getattr(opts, "asyncOp", True)
        return _native.issue(
            self._world, kind, array, out, op, root, self._label, timeout, replay, refusal, wait
        )

    def _refuse(self, kind: Collective, opts: Any, refusal: _RefusalError) -> Work:
        return Work(self._issue(kind, opts, refusal=str(refusal)), [])

    def allreduce(self, tensors: Any, opts: Any = None) -> Work:  # type: ignore[override]
        if not isinstance(opts, dist.AllreduceOptions):
            reduce_op, opts = opts, dist.AllreduceOptions()
            opts.reduceOp = dist.ReduceOp.SUM if reduce_op is None else reduce_op
        try:
            tensor = _only(tensors)
            memory = _memory(tensor)
            if (op := _OPS.get(opts.reduceOp.op)) is None:
                raise _RefusalError(f"ReduceOp.{opts.reduceOp.op.name} is not supported")
        except _RefusalError as refusal:
            return self._refuse(Collective.allreduce, opts, refusal)
        if tensor.dtype is torch.bool:
            op = _BOOL_OPS.get(op, op)
        return Work(self._issue(Collective.allreduce, opts, memory, None, op), [tensor])

    def broadcast(self, tensors: Any, opts: Any = None) -> Work:  # type: ignore[override]
        if not isinstance(opts, dist.BroadcastOptions):
            root, opts = opts, dist.BroadcastOptions()
            opts.rootRank = root or 0
        try:
            tensor = _only(tensors)
            memory = _memory(tensor)
        except _RefusalError as refusal:
            return self._refuse(Collective.broadcast, opts, refusal)
        replay = _replay_of_broadcast()
        work = self._issue(Collective.broadcast, opts, memory, root=opts.rootRank, replay=replay)
        return Work(work, [tensor])

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        try:
            tensor = _only(inputs)
            parts = outputs if tensor is inputs else _only(outputs)
            memory = _memory(tensor)
            if len(parts) != self._world.size:
                raise _RefusalError(f"the list has {len(parts)} tensors, not one for each rank")
            for part in parts:
                if not part.is_cpu or part.dtype != tensor.dtype or part.numel() != tensor.numel():
                    raise _RefusalError("the list's tensors must all be like the input")
        except _RefusalError as refusal:
            return self._refuse(Collective.allgather, opts, refusal)
        gathered = tensor.new_empty(len(parts), tensor.numel())

        def deliver() -> None:
            with torch.inference_mode(any(part.is_inference() for part in parts)):
                for part, row in zip(parts, gathered, strict=True):
                    part.detach().copy_(row.view(part.shape))

        work = self._issue(Collective.allgather, opts, memory, _memory(gathered))
        return Work(work, list(parts), deliver)

    def all_gather_single(self, output: Any, input: Any, opts: Any = None) -> Work:
        try:
            memory, out = _memory(input), _memory(output)
        except _RefusalError as refusal:
            return self._refuse(Collective.allgather, opts, refusal)
        return Work(self._issue(Collective.allgather, opts, memory, out), [output])

    _allgather_base = all_gather_single

    def barrier(self, opts: Any = None) -> Work:
        return Work(self._issue(Collective.barrier, opts), [])

    # PyTorch's C++ looks these up by name.

    def getRank(self) -> int:  # noqa: N802
        return self._world.rank

    def getSize(self) -> int:  # noqa: N802
        return self._world.size

    def getBackendName(self) -> str:  # noqa: N802
        return NAME

    def getGroupName(self) -> str:  # noqa: N802
        return self._name

    def setGroupName(self, name: str) -> None:  # noqa: N802
        self._name = name

    def getGroupDesc(self) -> str:  # noqa: N802
        return self._description

    def setGroupDesc(self, description: str) -> None:  # noqa: N802
        self._description = description


def _unsupported(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise InvalidArgument(
            f'the "{NAME}" backend does not support {name}: '
            "it has all_reduce, broadcast, all_gather and barrier"
        )

    return refuse


for _method in _UNSUPPORTED:
    setattr(ProcessGroup, _method, _unsupported(_method))
# PyTorch asks for the object behind a group only for features that this backend lacks.
setattr(ProcessGroup, "_get_backend", _unsupported("this call"))  # noqa: B010


def _create(options: Any, backend_options: object) -> ProcessGroup:
    world = _process.init()
    members = list(options.global_ranks_in_group)
    if members and members != list(range(world.size)):
        raise InvalidArgument(
            f'the "{NAME}" backend does not support subgroups, and ranks {members} are not '
            f"all {world.size} in order"
        )
    if (options.group_rank, options.group_size) != (world.rank, world.size):
        raise InvalidArgument(
            f"PyTorch takes this process for rank {options.group_rank} of {options.group_size}, "
            f"but it is rank {world.rank} of {world.size}: start the job with `standfast run`"
        )
    label = f"process group {options.group_id}" if members else None
    return ProcessGroup(options.store, options.timeout, label)


def register() -> None:
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu"])
