"""Views of a model and an optimizer, each holding state that is kept safe in one way."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel

from standfast._errors import Error
from standfast.torch import _dtensors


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
        # From a forward pass to its end, FSDP puts whole parameters in the places of these.
        self._shards = {
            prefix + name: weight
            for prefix, owner in self._owners
            for name, weight in owner._parameters.items()
            if weight is not None and _dtensors.is_dtensor(weight)
        }

    def state_dict(self) -> dict[str, torch.Tensor]:
        weights: dict[int, tuple[str, torch.Tensor]] = {}
        for prefix, owner in self._owners:
            counters = [each for each in owner._buffers.items() if _counts_updates(owner, each[0])]
            for name, present in (*owner._parameters.items(), *counters):
                if (weight := self._shards.get(prefix + name, present)) is not None:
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


class Modes:
    """What `train()`, `eval()` and `requires_grad_()` have set."""

    _has_flat_state = True

    def __init__(self, module: nn.Module) -> None:
        self._modules = list(module.modules())
        self._weights = list(module.parameters())

    def state_dict(self) -> bytes:
        training = [module.training for module in self._modules]
        return bytes(training + [weight.requires_grad for weight in self._weights])

    def load_state_dict(self, saved: bytes) -> None:
        # A checkpoint fits a model that has gained a wrapper or a dropout, but its modes do not.
        if len(saved) != len(self._modules) + len(self._weights):
            return
        for module, mode in zip(self._modules, saved, strict=False):
            module.training = bool(mode)
        for weight, learns in zip(self._weights, saved[len(self._modules) :], strict=True):
            if weight.requires_grad != learns:
                weight.requires_grad = bool(learns)


class Gradients:
    """Between steps a gradient is zero or absent, and an optimizer tells the two apart.

    Loading clears them all, since a veto skips the line of a script that does so after the update.
    """

    _has_flat_state = True

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self.learners = [each for each in weights if each.requires_grad and each.is_leaf]
        self._frozen = [each for each in weights if not each.requires_grad]  # For now.
        self._is_distributed = any(map(_dtensors.is_dtensor, weights))

    def state_dict(self) -> bytes:
        """The lowest bit says that there is a gradient, and the others where it is partial."""
        if not self._is_distributed:
            return bytes([each.grad is not None for each in self.learners])
        return bytes(
            0 if each.grad is None else 1 + 2 * _dtensors.partial_dimensions(each.grad, each)
            for each in self.learners
        )

    def load_state_dict(self, saved: bytes) -> None:
        for weight, code in zip(self.learners, saved, strict=True):
            weight.grad = _dtensors.zero_gradient(weight, code // 2) if code else None
        for weight in self._frozen:
            weight.grad = None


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

    _has_flat_state = True

    def state_dict(self) -> int:
        return torch.get_num_threads()

    def load_state_dict(self, count: int) -> None:
        if count != torch.get_num_threads():
            torch.set_num_threads(count)
