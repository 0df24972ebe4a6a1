"""The state of DDP's communication hooks, which a script seldom thinks of as its own."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from standfast._checks import derives_from
from standfast._errors import InvalidArgument

_DATA = (type(None), bool, int, float, str, bytes, dict, list, torch.Tensor)
_UPDATES_IN_BACKWARD = "its communication hook updates weights before the step can commit"
_REFUSED = {
    "PostLocalSGDState": "under post-local SGD its weights differ from rank to rank",
    "_OptimizerHookState": _UPDATES_IN_BACKWARD,
    "_OptimInBackwardHookState": _UPDATES_IN_BACKWARD,
}


class Attributes:
    """Those of an object's attributes that are data or generators, and so not its process group."""

    def __init__(self, owner: object, is_stream: Callable[[object], object]) -> None:
        self._owner = owner
        slots = [name for cls in type(owner).__mro__ for name in getattr(cls, "__slots__", ())]
        self._names = [
            name
            for name in (*slots, *getattr(owner, "__dict__", ()))
            if not name.startswith("__") and hasattr(owner, name)
            if isinstance(getattr(owner, name), _DATA) or is_stream(getattr(owner, name))
        ]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self._owner, name) for name in self._names}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, value in saved.items():
            if getattr(self._owner, name) is not value:  # A frozen dataclass never changes.
                object.__setattr__(self._owner, name, value)


def states_of(name: str, model: nn.Module) -> Iterator[object]:
    for module in model.modules():
        for _, state in module._comm_hooks if isinstance(module, DistributedDataParallel) else ():
            if problem := _REFUSED.get(type(state).__name__):
                raise InvalidArgument(f"cannot protect {name}: {problem}")
            if not isinstance(state, torch.distributed.ProcessGroup | nn.Module | None):
                yield state


def is_large(state: object) -> bool:
    """PowerSGD keeps each rank's error, which is as large as the gradient."""
    return derives_from(type(state), "PowerSGDState")


def view_of(state: object, stream_of: Callable[[object], object]) -> object:
    is_whole = isinstance(state, _DATA) or hasattr(state, "load_state_dict") or stream_of(state)
    return state if is_whole else Attributes(state, stream_of)
