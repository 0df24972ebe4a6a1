"""The protected loop's view of a PyTorch script: its models, optimizers and loader."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from standfast._batches import Batches
from standfast._errors import Error, InvalidArgument
from standfast._framework import Framework, Parts
from standfast._streams import Stream
from standfast.torch import _ddp, _loader, _pieces, _work
from standfast.torch._commit import Gate, parameters_of
from standfast.torch._tensors import Tensors, TorchStream

_SHARDED = frozenset({"FSDPModule", "FullyShardedDataParallel", "ZeroRedundancyOptimizer"})


def _refuse_if_sharded(name: str, value: object) -> None:
    for cls in type(value).__mro__:
        if cls.__name__ in _SHARDED:
            raise InvalidArgument(
                f"cannot protect {name}: {cls.__name__} shards state over the ranks, "
                "and only replicated state can be repaired"
            )


class Training(Framework):
    """With `needs_ddp`, it refuses to train a parameter that no DDP wrapper keeps equal."""

    def __init__(self, pieces: Mapping[str, object], needs_ddp: bool) -> None:
        super().__init__(pieces)
        self.array_kinds.insert(0, Tensors())
        self._optimizers = [each for each in pieces.values() if isinstance(each, Optimizer)]
        self._scalers = [each for each in pieces.values() if isinstance(each, torch.GradScaler)]
        self._wrappers: list[DistributedDataParallel] = []
        weights: list[torch.Tensor] = []
        for name, piece in pieces.items():
            _refuse_if_sharded(name, piece)
            if isinstance(piece, nn.Module):
                self._inspect(name, piece)
                weights += piece.parameters()
            elif isinstance(piece, torch.Tensor):
                weights.append(piece)
        self._weights = {id(weight): weight for weight in weights}
        self._synchronised = {id(p) for ddp in self._wrappers for p in ddp._module_parameters}
        self._optimized = {id(p): p for each in self._optimizers for p in parameters_of(each)}
        self._check_optimizers(needs_ddp)
        self._uncopied: list[torch.Tensor] = []  # Weights that a veto cannot take back.
        self._versions = 0
        self._gate: Gate | None = None

    def _inspect(self, name: str, model: nn.Module) -> None:
        for module in model.modules():
            _refuse_if_sharded(name, module)
            if isinstance(module, DistributedDataParallel) and module not in self._wrappers:
                _ddp.check(name, module)
                self._wrappers.append(module)

    def _check_optimizers(self, needs_ddp: bool) -> None:
        for name, piece in self.pieces.items():
            for parameter in parameters_of(piece) if isinstance(piece, Optimizer) else ():
                if id(parameter) not in self._weights:
                    raise InvalidArgument(
                        f"cannot protect {name}: it updates a model that protect() was not given"
                    )
                if (
                    needs_ddp
                    and parameter.requires_grad
                    and id(parameter) not in self._synchronised
                ):
                    raise InvalidArgument(
                        f"cannot protect {name}: it updates parameters that each rank would train "
                        "alone. Pass the DistributedDataParallel wrapper as the model, or pass "
                        "replicas=<number of ranks> if the script averages the gradients itself"
                    )

    def global_streams(self) -> dict[str, Stream]:
        return _loader.global_streams()

    def stream_of(self, value: object) -> Stream | None:
        return (
            TorchStream(value) if isinstance(value, torch.Generator) else super().stream_of(value)
        )

    def batches(self, loader: Any) -> Batches:
        return _loader.batches_of(loader)

    def parts(self) -> Parts:
        self._uncopied = []
        parts = super().parts()
        parts.own["PyTorch's thread count"] = _pieces.Threads()
        if learners := [w for w in self._weights.values() if w.requires_grad and w.is_leaf]:
            parts.replicated["the gradients"] = _pieces.Gradients(learners)
            parts.undone.append("the gradients")
        return parts

    def place(self, name: str, value: object, parts: Parts) -> None:
        if isinstance(value, nn.Module):
            parts.own[f"{name}'s buffers"] = _pieces.Buffers(value)
            self._place_weights(name, _pieces.Weights(value), list(value.parameters()), parts)
            parts.replicated[f"{name}'s flags"] = _pieces.Flags(value)
            parts.undone.append(f"{name}'s flags")
        elif isinstance(value, torch.Tensor) and id(value) in self._optimized:
            self._place_weights(name, value, [value], parts)
        elif isinstance(value, Optimizer):
            parts.replicated[name] = _pieces.OptimizerState(value)
            parts.replicated[f"{name}'s hyperparameters"] = _pieces.Hyperparameters(value)
            parts.undone.append(f"{name}'s hyperparameters")
        else:
            super().place(name, value, parts)

    def _place_weights(self, name: str, piece: object, weights: list[Any], parts: Parts) -> None:
        parts.replicated[name] = piece
        if self._optimizers:
            self._uncopied += weights
        else:  # The script updates them itself, and the commit comes only at the block's end.
            parts.undone.append(name)
        if any(id(weight) not in self._synchronised for weight in weights):
            parts.compared.append(name)

    @contextlib.contextmanager
    def running(self, commit: Callable[[], None]) -> Iterator[None]:
        for wrapper in self._wrappers:
            _ddp.settle(wrapper)
        self._gate = Gate(commit, self._optimizers, self._scalers)
        with self._gate.installed():
            yield

    def step_began(self) -> None:
        _work.failures.clear()
        self._versions = sum(weight._version for weight in self._uncopied)
        if self._gate is not None:
            self._gate.passed = False

    def step_ended(self, committed: bool) -> None:
        if not committed:
            self._forget_step()
        elif self._gate is not None and not self._gate.passed and self._holds_gradients():
            warnings.warn(
                "a step ended with gradients but no optimizer.step(). A repair clears gradients, "
                "so accumulate them within one step",
                stacklevel=1,
            )

    def _holds_gradients(self) -> bool:
        return any(p.grad is not None and p.grad.any() for p in self._optimized.values())

    def _forget_step(self) -> None:
        for wrapper in self._wrappers:
            _ddp.settle(wrapper)
        for scaler in self._scalers:
            if scaler.is_enabled():
                scaler._per_optimizer_states.clear()  # Or unscale_ would refuse the next try.
        if self._versions != sum(weight._version for weight in self._uncopied):
            warnings.warn(
                "a step that did not commit has written to parameters, which is not undone. Write "
                "to them after optimizer.step(), in `with step:` or under `if step.committed:`",
                stacklevel=1,
            )

    def error_behind(self, exception: BaseException) -> Error | None:
        if isinstance(exception, Error):
            return None
        return next((error for error in _work.failures if str(error) in str(exception)), None)
