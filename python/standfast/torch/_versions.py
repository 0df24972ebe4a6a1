"""What a repair uses of PyTorch beyond its public interface, and so what a version must have."""

from collections.abc import Iterator, Mapping

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from standfast._errors import InvalidArgument

_REDUCER = ("_reset_state", "_update_process_group", "_push_all_rebuilt_params", "_rebuild_buckets")
_STATIC_REDUCER = ("_remove_autograd_hooks", "_set_static_graph")
_STATIC_DDP = (
    "_build_params_for_reducer",
    "_build_debug_param_to_name_mapping",
    "_ddp_init_helper",
)

# What it is needed for, the object, and its attributes.
_Need = tuple[str, object, tuple[str, ...]]


def _needs(piece: object) -> Iterator[_Need]:
    if isinstance(piece, torch.GradScaler) and piece.is_enabled():
        yield "take back a scaler's step", piece, ("_per_optimizer_states",)
    for module in piece.modules() if isinstance(piece, nn.Module) else ():
        if isinstance(module, DistributedDataParallel) and hasattr(module, "reducer"):
            yield "find DDP's parameters and hooks", module, ("_module_parameters", "_comm_hooks")
            yield "give up a backward pass of DDP's", module.reducer, _REDUCER
            if module.static_graph:
                yield "start a static graph anew", module.reducer, _STATIC_REDUCER
                yield "start a static graph anew", module, _STATIC_DDP


def check(pieces: Mapping[str, object]) -> None:
    """Refuses now what would otherwise fail at the first fault."""
    for name, piece in pieces.items():
        for purpose, owner, attributes in _needs(piece):
            if missing := [each for each in attributes if not hasattr(owner, each)]:
                raise InvalidArgument(
                    f"cannot protect {name} with PyTorch {torch.__version__}: a repair must "
                    f"{purpose}, and {type(owner).__name__} has no {' or '.join(missing)}. "
                    "docs/backend.md lists the versions that work"
                )
