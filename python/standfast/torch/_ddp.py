"""Keeps DistributedDataParallel in a state that a replacement can reach alone."""

from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from standfast._errors import InvalidArgument
from standfast.torch import _backend
from standfast.torch._work import Work


def check(name: str, ddp: DistributedDataParallel) -> None:
    """Refuses a wrapper that a repair would leave out of step with the others."""
    if not isinstance(ddp.process_group, _backend.ProcessGroup):
        problem = (
            f'its process group is neither of the "{_backend.NAME}" backend nor supervised, '
            "as those of other backends are under `standfast run`"
        )
    elif not hasattr(ddp, "reducer"):
        problem = "it delays the allreduce of all its parameters"
    elif ddp.static_graph and (ddp.mixed_precision or _has_native_hook(ddp)):
        problem = (
            "with static_graph=True a repair makes its reducer anew, which would lose its "
            "mixed_precision= or its built-in communication hook"
        )
    else:
        return
    raise InvalidArgument(f"cannot protect {name}: {problem}")


def _has_native_hook(ddp: DistributedDataParallel) -> bool:
    return not ddp._comm_hooks and bool(ddp._get_ddp_logging_data().get("comm_hook"))


def check_size(ddp: DistributedDataParallel) -> None:
    """Not every version of PyTorch asks a Python group for its size."""
    group: Any = ddp.process_group
    if group.size() != group.line.size:
        raise InvalidArgument(
            f"the job has shrunk to {group.line.size} ranks, but DDP in PyTorch "
            f"{torch.__version__} would go on averaging over {group.size()}",
            group.line.carrier.group.world_ranks,
        )


class _BucketOrder(dist.ProcessGroup):
    """Stands in for the group while a reducer asks rank 0 how the buckets are laid out.

    The reducer proposes the parameters in their own order, with two broadcasts: the indices and
    then the count of buckets, and each bucket's size. This answers with the reverse, which is about
    the order in which gradients are ready, so that reducing them overlaps the backward pass.
    """

    def __init__(self, rank: int, size: int) -> None:
        super().__init__(rank, size)
        self._indices_given = False

    def broadcast(self, tensors: Any, opts: Any = None) -> Work:  # type: ignore[override]
        proposal = tensors[0] if self._indices_given else tensors[0][:-1]
        proposal.copy_(proposal.flip(0))
        self._indices_given = True
        return Work(None, tensors)


def settle(ddp: DistributedDataParallel) -> None:
    """Forgets an unfinished backward pass, and fixes the buckets with no communication.

    Left alone, DDP lays its buckets out anew after its first step, with collectives that a
    replacement would issue when nobody else does.
    """
    reducer: Any = ddp.reducer
    reducer._reset_state()
    if ddp.find_unused_parameters and not ddp.static_graph:  # DDP then keeps its first layout.
        return
    stand_in = _BucketOrder(ddp.process_group.rank(), ddp.process_group.size())
    reducer._update_process_group(stand_in)
    try:
        reducer._push_all_rebuilt_params()
        with torch.enable_grad():
            ddp._has_rebuilt_buckets = reducer._rebuild_buckets()
    finally:
        reducer._update_process_group(ddp.process_group)


def relearn_graph(ddp: DistributedDataParallel) -> None:
    """Puts a wrapper with a static graph before its first backward pass, where a replacement is.

    That pass has collectives of its own, and only a new reducer runs it again.
    """
    ddp.reducer._remove_autograd_hooks()
    parameters, sparse = ddp._build_params_for_reducer()
    names = ddp._build_debug_param_to_name_mapping(parameters)
    with torch.enable_grad():
        ddp._ddp_init_helper(parameters, sparse, names, True)
    ddp.reducer._set_static_graph()
    ddp._static_graph_delay_allreduce_enqueued = False
    if getattr(ddp, "_require_manual_backward_finalization", False):
        ddp.reducer._set_manual_finalization_required(True)
    for hook, state in ddp._comm_hooks:
        torch._C._distributed_c10d._register_comm_hook(ddp.reducer, state, hook)
    settle(ddp)
