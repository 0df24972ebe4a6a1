"""What the kinds of optimizer and scheduler say about an update: whether it needs communication."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import optim
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from standfast._checks import derives_from
from standfast._errors import InvalidArgument
from standfast.torch._dtensors import is_dtensor

# These treat each element by itself, so a shard's update needs no other shard.
_ELEMENTWISE = (
    *(optim.SGD, optim.ASGD, optim.Adam, optim.AdamW, optim.Adamax, optim.NAdam, optim.RAdam),
    *(optim.Adadelta, optim.Adagrad, optim.RMSprop, optim.Rprop),
)


def parameters_of(optimizer: Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def is_zero(optimizer: Optimizer) -> bool:
    return derives_from(type(optimizer), "ZeroRedundancyOptimizer")


def holder_of_state(name: str, optimizer: Any) -> Any:
    """Under ZeRO, the optimizer of this rank's part."""
    if not is_zero(optimizer):
        return optimizer
    if optimizer._overlap_with_ddp:
        raise InvalidArgument(
            f"cannot protect {name}: with overlap_with_ddp=True it updates weights before the "
            "step can commit"
        )
    return optimizer.optim


def fed_a_metric(piece: object) -> Any:
    """The scheduler that the piece is or wraps, if its `step` needs a metric, and else None."""
    scheduler = getattr(piece, "scheduler", piece)
    if not inspect.ismethod(step := getattr(scheduler, "step", None)):
        return None
    parameters = inspect.signature(step).parameters.values()
    needed = {each.name for each in parameters if each.default is each.empty}
    is_fed = isinstance(scheduler, ReduceLROnPlateau) or needed & {"metric", "metrics"}
    return scheduler if is_fed else None


def take_turns(optimizers: Iterable[Optimizer], models: Mapping[int, object]) -> bool:
    """Whether they train different models, so that a backward pass may come between their steps.

    `models` has, by weight, something that stands for its model.
    """
    trained = {frozenset(models[id(p)] for p in parameters_of(each)) for each in optimizers}
    return len(trained) > 1


def communicates(optimizer: Optimizer, has_scaler: bool) -> bool:
    """Whether its step must be expected to have collectives."""
    if is_zero(optimizer) or isinstance(optimizer, optim.LBFGS):
        return True
    # A scaler asks all shards whether any has overflowed.
    is_local = type(optimizer) in _ELEMENTWISE and not has_scaler
    return not is_local and any(map(is_dtensor, parameters_of(optimizer)))
