"""Combinations of pieces that a repair would get wrong."""

from collections.abc import Callable, Mapping

import torch
from torch.optim import Optimizer

from standfast import _process
from standfast._errors import InvalidArgument
from standfast._framework import Framework
from standfast.torch._layout import weights_of
from standfast.torch._optimizers import parameters_of


def check_shared_weights(framework: Framework, owners: Mapping[int, str]) -> None:
    """`owners` has, by weight, the first piece that has it."""
    for name, piece in framework.pieces.items():
        for owner in {owners[id(weight)] for weight in weights_of(piece)} - {name}:
            is_declared = name in framework.declared or owner in framework.declared
            if is_declared and framework.peers(owner) != framework.peers(name):
                raise InvalidArgument(
                    f"cannot protect {name}: it shares parameters with {owner}, "
                    "which other ranks hold"
                )


def check_optimizers(
    framework: Framework, owners: Mapping[int, str], is_alone: Callable[[torch.Tensor], bool]
) -> None:
    """`is_alone` says of a weight that nothing is known to connect it with other ranks'."""
    for name, piece in framework.pieces.items():
        parameters = parameters_of(piece) if isinstance(piece, Optimizer) else []
        for owner in dict.fromkeys(owners.get(id(each)) for each in parameters):
            if owner is None:
                raise InvalidArgument(
                    f"cannot protect {name}: it updates a model that protect() was not given"
                )
            if not framework.peers(name) <= framework.peers(owner):
                raise InvalidArgument(
                    f"cannot protect {name}: it is declared the same on ranks that hold "
                    f"different shards of {owner}. Give {owner} an optimizer of its own, and "
                    "declare the two alike"
                )
        if any(each.requires_grad and is_alone(each) for each in parameters):
            raise InvalidArgument(
                f"cannot protect {name}: it updates parameters that each rank would train "
                "alone. Pass the DistributedDataParallel wrapper as the model, or make a "
                "pipeline's stages before protect(), or pass replicas=<number of ranks> if the "
                "script averages the gradients itself"
            )


def check_cannot_shrink(size: int) -> None:
    """For a job whose meshes and groups would not follow the world."""
    if _process.may_shrink(size):
        raise InvalidArgument(
            "with --min-ranks the job may shrink, which a device mesh, a pipeline or DDP over a "
            "subgroup cannot do",
            range(size),
        )
