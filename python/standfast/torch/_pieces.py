"""Views of a model and an optimizer, each holding state that is kept safe in one way."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel

from standfast._errors import Error


def _counts_updates(module: nn.Module, buffer: str) -> bool:
    """This one buffer changes with the weights, after the commit."""
    return buffer == "n_averaged" and isinstance(module, AveragedModel)


def _modules_of(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """With the prefixes that they would have without DDP and `torch.compile` around them."""
    yield prefix, module
    for name, child in module.named_children():
        wraps = name == ("module" if isinstance(module, DistributedDataParallel) else "_orig_mod")
        yield from _modules_of(child, prefix if wraps else f"{prefix}{name}.")


class Weights:
    """A module's parameters, frozen ones too. One that is tied has only its first name."""

    def __init__(self, module: nn.Module) -> None:
        self._owners = list(_modules_of(module))

    def state_dict(self) -> dict[str, torch.Tensor]:
        weights: dict[int, tuple[str, torch.Tensor]] = {}
        for prefix, owner in self._owners:
            counters = [each for each in owner._buffers.items() if _counts_updates(owner, each[0])]
            for name, weight in (*owner._parameters.items(), *counters):
                if weight is not None:
                    weights.setdefault(id(weight), (prefix + name, weight))
        return dict(weights.values())

    def load_state_dict(self, saved: dict[str, torch.Tensor]) -> None:
        for name, weight in self.state_dict().items():
            if saved.get(name) is not weight:
                raise Error(f"cannot restore parameter {name}: the other ranks have none like it")


class Buffers:
    """A module's buffers, such as BatchNorm's statistics, which differ from rank to rank."""

    def __init__(self, module: nn.Module) -> None:
        self._slots = {
            prefix + name: (owner._buffers, name)
            for prefix, owner in _modules_of(module)
            for name in owner._buffers
            if not _counts_updates(owner, name)
        }

    def state_dict(self) -> dict[str, torch.Tensor | None]:
        return {path: buffers[name] for path, (buffers, name) in self._slots.items()}

    def load_state_dict(self, saved: dict[str, torch.Tensor | None]) -> None:
        for path, (buffers, name) in self._slots.items():
            buffers[name] = saved[path]


def _syncs_buffers(wrapper: DistributedDataParallel) -> bool:
    flag, wrapper.require_forward_param_sync = wrapper.require_forward_param_sync, True
    syncs = bool(wrapper.will_sync_module_buffers())
    wrapper.require_forward_param_sync = flag
    return syncs


class Flags:
    """What a module holds besides tensors, and that bears on its next step."""

    def __init__(self, module: nn.Module) -> None:
        modules = list(module.modules())
        # Without buffers the flag does nothing, and one rank may evaluate alone and so change it.
        self._wrappers = [
            m for m in modules if isinstance(m, DistributedDataParallel) and _syncs_buffers(m)
        ]
        self._extras = [
            m for m in modules if type(m).get_extra_state is not nn.Module.get_extra_state
        ]

    def state_dict(self) -> Any:
        # After a forward pass without gradients, DDP leaves out its next broadcast of buffers.
        syncs = [wrapper.require_forward_param_sync for wrapper in self._wrappers]
        return syncs, [module.get_extra_state() for module in self._extras]

    def load_state_dict(self, saved: Any) -> None:
        for wrapper, sync in zip(self._wrappers, saved[0], strict=True):
            wrapper.require_forward_param_sync = sync
        for module, extra in zip(self._extras, saved[1], strict=True):
            module.set_extra_state(extra)


class Gradients:
    """Between steps a gradient is zero or absent, and an optimizer tells the two apart.

    Loading clears them all, since a veto skips the line of a script that does so after the update.
    """

    def __init__(self, parameters: Sequence[torch.Tensor]) -> None:
        self._parameters = parameters

    def state_dict(self) -> bytes:
        return bytes(parameter.grad is not None for parameter in self._parameters)

    def load_state_dict(self, present: bytes) -> None:
        for parameter, is_present in zip(self._parameters, present, strict=True):
            parameter.grad = torch.zeros_like(parameter) if is_present else None


def _is_empty(entry: object) -> bool:
    return isinstance(entry, dict) and not entry


class OptimizerState:
    """An optimizer, restored exactly and in place.

    Its own `load_state_dict` makes new dicts for the groups, which the script may hold, and casts
    state to each parameter's dtype, which rounds state that is kept in another.
    """

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def state_dict(self) -> dict[str, Any]:
        saved = self._optimizer.state_dict()
        # Merely looking a parameter up makes an empty entry, perhaps on one rank only.
        state = {key: entry for key, entry in saved["state"].items() if not _is_empty(entry)}
        return {**saved, "state": state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        optimizer = self._optimizer
        groups = optimizer.param_groups
        exact = {number: dict(values) for number, values in saved["state"].items()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*casts non-step state")  # Undone below.
            optimizer.load_state_dict(saved)
        loaded = zip(groups, optimizer.param_groups, saved["param_groups"], strict=True)
        for group, values, numbered in loaded:
            group.update({**values, "params": group["params"]})
            for parameter, number in zip(group["params"], numbered["params"], strict=True):
                if number in exact:
                    optimizer.state[parameter].update(exact[number])
        optimizer.param_groups = groups


class Hyperparameters:
    """An optimizer's learning rates and the like, which a script may set before the commit."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def state_dict(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in group.items() if key not in ("params", "param_names")}
            for group in self._optimizer.param_groups
        ]

    def load_state_dict(self, saved: list[dict[str, Any]]) -> None:
        for group, values in zip(self._optimizer.param_groups, saved, strict=True):
            group.update(values)


class Threads:
    """Sums depend on it, and a spare loaded PyTorch before its script could set a variable."""

    def state_dict(self) -> int:
        return torch.get_num_threads()

    def load_state_dict(self, count: int) -> None:
        if count != torch.get_num_threads():
            torch.set_num_threads(count)
