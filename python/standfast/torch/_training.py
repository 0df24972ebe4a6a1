"""The protected loop's view of a PyTorch script: its models, optimizers and loader."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from standfast._batches import Batches
from standfast._errors import Error, InvalidArgument
from standfast._framework import Framework, Parts, Share
from standfast._replicas import Replicas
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
                "in a way that cannot be repaired"
            )


def _weights_of(piece: object) -> list[torch.Tensor]:
    if isinstance(piece, nn.Module):
        return list(piece.parameters())
    return [piece] if isinstance(piece, torch.Tensor) else []


def _learners(weights: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    return [weight for weight in weights if weight.requires_grad and weight.is_leaf]


class Training(Framework):
    def __init__(
        self,
        pieces: Mapping[str, object],
        main: Replicas | None = None,
        rank: int = 0,
        size: int = 1,
    ) -> None:
        super().__init__(pieces, main, rank, size)
        pieces = self.pieces
        self.array_kinds.insert(0, Tensors())
        self._optimizers = [each for each in pieces.values() if isinstance(each, Optimizer)]
        self._scalers = [each for each in pieces.values() if isinstance(each, torch.GradScaler)]
        self._wrappers: list[DistributedDataParallel] = []
        self._weights: dict[int, torch.Tensor] = {}
        self._owners: dict[int, str] = {}  # Of each weight, the first piece that has it.
        for name, piece in pieces.items():
            _refuse_if_sharded(name, piece)
            if isinstance(piece, nn.Module):
                self._inspect(name, piece)
            for weight in _weights_of(piece):
                self._weights[id(weight)] = weight
                owner = self._owners.setdefault(id(weight), name)
                if owner != name and self.peers(owner) != self.peers(name):
                    raise InvalidArgument(
                        f"cannot protect {name}: it shares parameters with {owner}, "
                        "which other ranks hold"
                    )
        self._synchronised = {id(p) for ddp in self._wrappers for p in ddp._module_parameters}
        self._optimized = {id(p): p for each in self._optimizers for p in parameters_of(each)}
        self._check_optimizers(needs_ddp=size > 1 and main in (None, Replicas()))
        self._muted = contextlib.ExitStack()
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
        """With `needs_ddp`, only DDP or a declaration says that ranks keep a parameter equal."""
        for name, piece in self.pieces.items():
            parameters = parameters_of(piece) if isinstance(piece, Optimizer) else []
            for owner in dict.fromkeys(self._owners.get(id(each)) for each in parameters):
                if owner is None:
                    raise InvalidArgument(
                        f"cannot protect {name}: it updates a model that protect() was not given"
                    )
                if not self.peers(name) <= self.peers(owner):
                    raise InvalidArgument(
                        f"cannot protect {name}: it is declared the same on ranks that hold "
                        f"different shards of {owner}. Give {owner} an optimizer of its own, and "
                        "declare the two alike"
                    )
            for parameter in parameters if needs_ddp else ():
                if (
                    parameter.requires_grad
                    and id(parameter) not in self._synchronised
                    and self._owners[id(parameter)] not in self.declared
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
        parts.caught_up += [
            f"{name}'s buffers"
            for name, piece in self.pieces.items()
            if isinstance(piece, nn.Module) and len(self.peers(name)) == self._seat[1]
        ]
        return parts

    def place(self, name: str, value: object, share: Share, own: dict[str, object]) -> None:
        if isinstance(value, nn.Module):
            weights, buffers = _pieces.Weights(value), _pieces.Buffers(value)
            own[f"{name}'s buffers"] = buffers
            self._place_weights(name, weights, _weights_of(value), share)
            share.add(f"{name}'s flags", _pieces.Flags(value), undone=True)
            for path, tensor in {**weights.state_dict(), **buffers.state_dict()}.items():
                if tensor is not None:
                    share.fitted[f"{name}.{path}"] = tensor
        elif isinstance(value, torch.Tensor) and id(value) in self._optimized:
            self._place_weights(name, value, [value], share)
            share.fitted[name] = value
        elif isinstance(value, Optimizer):
            share.add(name, _pieces.OptimizerState(value), undone=False)
            share.add(f"{name}'s hyperparameters", _pieces.Hyperparameters(value), undone=True)
            sizes = [len(group["params"]) for group in value.param_groups]
            share.fitted[name] = f"{type(value).__name__} with groups of {sizes} parameters"
            for number, parameter in enumerate(parameters_of(value)):
                share.fitted[f"{name}'s parameter {number}"] = parameter
        else:
            super().place(name, value, share, own)
        if learners := _learners(_weights_of(value)):
            share.add(f"{name}'s gradients", _pieces.Gradients(learners), undone=True)

    def _place_weights(self, name: str, piece: object, weights: list[Any], share: Share) -> None:
        # With no optimizer the script updates them itself, and commits only at the block's end.
        share.add(name, piece, undone=not self._optimizers)
        if self._optimizers:
            self._uncopied += weights
        if any(id(weight) not in self._synchronised for weight in weights):
            share.compared.append(name)

    @contextlib.contextmanager
    def running(self, commit: Callable[[], None], snapshots: bool) -> Iterator[None]:
        for wrapper in self._wrappers:
            _ddp.settle(wrapper)
        if snapshots:
            self._uncopied = []
        self._gate = Gate(commit, self._optimizers, self._scalers, snapshots)
        with self._gate.installed(), self._muted:
            yield

    def step_began(self, padding: bool) -> None:
        _work.failures.clear()
        self._versions = sum(weight._version for weight in self._uncopied)
        if self._gate is not None:
            self._gate.passed = False
        for wrapper in self._wrappers:
            _ddp.check_size(wrapper)
        for weight in _learners(self._weights.values()) if padding else ():
            self._muted.enter_context(weight.register_hook(torch.zeros_like))

    @contextlib.contextmanager
    def interlude(
        self, holding_faults: Callable[[], contextlib.AbstractContextManager[None]]
    ) -> Iterator[None]:
        if self._gate is not None:
            self._gate.passed = True  # Gradients that are left are the last step's.
        yield

    def after_vote(self) -> None:
        _work.settle()

    def step_ended(self, committed: bool, finished: bool) -> None:
        self._muted.close()
        if not (committed and finished):
            self._forget_step(committed)
        elif self._gate is not None and not self._gate.passed and self._holds_gradients():
            warnings.warn(
                "a step ended with gradients but no optimizer.step(). A repair clears gradients, "
                "so accumulate them within one step",
                stacklevel=1,
            )

    def _holds_gradients(self) -> bool:
        return any(p.grad is not None and p.grad.any() for p in self._optimized.values())

    def _forget_step(self, committed: bool) -> None:
        for wrapper in self._wrappers:
            _ddp.settle(wrapper)
        for scaler in self._scalers:
            if scaler.is_enabled():
                scaler._per_optimizer_states.clear()  # Or unscale_ would refuse the next try.
        if not committed and self._versions != sum(weight._version for weight in self._uncopied):
            warnings.warn(
                "a step that did not commit has written to parameters, which is not undone. Write "
                "to them after optimizer.step(), in `with step:` or under `if step.committed:`",
                stacklevel=1,
            )

    def error_behind(self, exception: BaseException) -> Error | None:
        if isinstance(exception, Error):
            return None
        return next((error for error in _work.failures if str(error) in str(exception)), None)
