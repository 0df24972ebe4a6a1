"""A PyTorch script's pieces, sorted by which ranks hold them and how they are kept safe."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from standfast import _holders, _process
from standfast._framework import Framework, Parts, Share
from standfast._keeper import Keeper
from standfast._replicas import Replicas
from standfast._streams import Stream
from standfast.torch import (
    _device,
    _dtensors,
    _fsdp,
    _hooks,
    _optimizers,
    _pieces,
    _refusals,
    _versions,
)
from standfast.torch._layout import Layout, weights_of
from standfast.torch._optimizers import parameters_of
from standfast.torch._styles import Styles, wrappers_in
from standfast.torch._tensors import Tensors, TorchStream
from standfast.torch._workers import host_streams


class Holdings(Framework):
    """Making one is collective if a piece that declares nothing is in a parallel style."""

    def __init__(
        self,
        pieces: Mapping[str, object],
        main: Replicas | None = None,
        rank: int = 0,
        size: int = 1,
    ) -> None:
        super().__init__(pieces, main, rank, size)
        self._styles = Styles(self.pieces)
        self.pieces = pieces = self._styles.pieces
        _versions.check(pieces)
        tensors = Tensors()
        self.array_kinds[:0] = _dtensors.DTensors(tensors), tensors
        self._optimizers = [each for each in pieces.values() if isinstance(each, Optimizer)]
        self._scalers = [each for each in pieces.values() if isinstance(each, torch.GradScaler)]
        self._plateaus = list(filter(None, map(_optimizers.fed_a_metric, pieces.values())))
        self._weights = {id(w): w for piece in pieces.values() for w in weights_of(piece)}
        #: Of each weight, the first piece that has it.
        self._owners = {id(w): name for name in reversed(pieces) for w in weights_of(pieces[name])}
        self._synchronised = {
            id(weight): ddp for ddp in self._styles.wrappers for weight in ddp._module_parameters
        }
        self._optimized = {id(p): p for each in self._optimizers for p in parameters_of(each)}
        self._plain = {name: each for name, each in pieces.items() if name not in self.declared}
        self._agreement: _holders.Agreement | None = None  # Unless the declarations say it all.
        self._layout = self._locate()
        self._gpu = _device.in_use(self._weights.values())
        self._uncopied: list[torch.Tensor] = []  # Weights that a veto cannot take back.
        self._own: dict[str, object] = {}
        self._placed: set[str] = set()  # What of that is not the job's own addition.

    def _locate(self) -> Layout:
        """Declares for the script who holds the same."""
        (rank, size), stages, plain = self._seat, self._styles.stages, self._plain
        _refusals.check_shared_weights(self, self._owners)
        wrappers = wrappers_in(*plain.values(), *(stage.submod for stage in stages))
        limit, vouched = frozenset(self._main.peers(rank, size)), self._main != Replicas()
        layout = Layout(plain, wrappers, stages, rank, limit, vouched)
        shards = self._main.shards(size)  # Without them, the native loop says what is wrong.
        if size > 1 and layout.is_parallel and shards:
            agreed = _holders.agree(_process.init(), layout.main, layout.peers(self._owners))
            if agreed.main.shards(size) != shards:
                self._agreement, self._main = agreed, agreed.main
            if agreed.apart:
                self._agreement = agreed
                self.declared |= agreed.apart

        def is_alone(weight: torch.Tensor) -> bool:
            is_told = vouched or layout.explains(weight) or self._owners[id(weight)] not in plain
            return size > 1 and not is_told

        _refusals.check_optimizers(self, self._owners, is_alone)
        return layout

    def needs_snapshots(self, interludes: bool) -> bool:
        has_scaler = any(scaler.is_enabled() for scaler in self._scalers)
        needs = any(_optimizers.communicates(each, has_scaler) for each in self._optimizers)
        # A module that declares its replicas has an optimizer of its own only because it must.
        chosen = [each for each in self._plain.values() if isinstance(each, Optimizer)]
        needs |= _optimizers.take_turns(chosen, {**self._owners, **self._synchronised})
        # A plateau scheduler is fed a reduced metric: after the commit, unless in an interlude.
        needs |= bool(self._plateaus) and not interludes
        return needs if self._agreement is None else _holders.anywhere(_process.init(), needs)

    def global_streams(self) -> dict[str, Stream]:
        streams = host_streams()
        if self._gpu is not None:
            streams["PyTorch's CUDA generator"] = TorchStream(self._gpu.generator)
        return streams

    def stream_of(self, value: object) -> Stream | None:
        return (
            TorchStream(value) if isinstance(value, torch.Generator) else super().stream_of(value)
        )

    def parts(self) -> Parts:
        self._uncopied = []
        self._styles.sharding.reshard()
        parts = super().parts()
        parts.own["PyTorch's thread count"] = _pieces.Threads()
        if self._layout.mesh is not None:
            parts.own["DTensor's tracker"] = _dtensors.Tracker(self._layout.mesh)
        for name, piece in self.pieces.items():
            if isinstance(piece, nn.Module):
                self._place_hooks(name, piece, parts)
                if len(self.peers(name)) == self._seat[1]:
                    parts.caught_up += [f"{name}'s buffers", f"{name}'s modes"]
        if self._agreement is not None:  # All ranks must compare the same names.
            for share in parts.shares:
                if share is parts.shares[0] or share.name in self._agreement.apart:
                    share.compared = sorted(self._agreement.everywhere & {*share.compared})
        self._own, self._placed = parts.own, set(parts.own)
        return parts

    def _place_hooks(self, name: str, model: nn.Module, parts: Parts) -> None:
        for number, state in enumerate(_hooks.states_of(name, model)):
            if any(state is piece for piece in self.pieces.values()):
                continue
            label, view = f"{name}'s hook {number}", _hooks.view_of(state, self.stream_of)
            if _hooks.is_large(state):
                parts.shares.append(share := Share(label, Replicas(count=1), {self._seat[0]}))
                share.add(label, view, undone=True)
            else:
                parts.own[label] = view

    def place(self, name: str, value: object, share: Share, own: dict[str, object]) -> None:
        if isinstance(value, nn.Module):
            weights, buffers = _pieces.Weights(value), _pieces.Buffers(value)
            own[f"{name}'s buffers"] = buffers
            own[f"{name}'s modes"] = _pieces.Modes(value)
            if sharding := _fsdp.Sharding([value]):
                own[f"{name}'s switches"] = sharding
            self._place_weights(name, weights, weights_of(value), share)
            share.add(f"{name}'s flags", _pieces.Flags(value), undone=True)
            for path, tensor in {**weights.state_dict(), **buffers.state_dict()}.items():
                if tensor is not None:
                    share.fitted[f"{name}.{path}"] = tensor
        elif isinstance(value, torch.Tensor) and id(value) in self._optimized:
            self._place_weights(name, value, [value], share)
            share.fitted[name] = value
        elif isinstance(value, Optimizer):
            holder = _optimizers.holder_of_state(name, value)
            share.add(name, _pieces.OptimizerState(holder), undone=False)
            share.add(f"{name}'s hyperparameters", _pieces.Hyperparameters(value), undone=True)
            sizes = [len(group["params"]) for group in value.param_groups]
            share.fitted[name] = f"{type(value).__name__} with groups of {sizes} parameters"
            for number, parameter in enumerate(parameters_of(value)):
                share.fitted[f"{name}'s parameter {number}"] = parameter
        else:
            super().place(name, value, share, own)
        if (gradients := _pieces.Gradients(weights_of(value))).learners:
            share.add(f"{name}'s gradients", gradients, undone=True)

    def _place_weights(self, name: str, piece: object, weights: list[Any], share: Share) -> None:
        # With no optimizer the script updates them itself, and commits only at the block's end.
        share.add(name, piece, undone=not self._optimizers)
        if self._optimizers:
            self._uncopied += weights
        if self._agreement or any(id(weight) not in self._synchronised for weight in weights):
            share.compared.append(name)

    @contextlib.contextmanager
    def _leaving_no_trace(self) -> Iterator[None]:
        """Undoes all that a forward pass may do to protected state."""
        objects = {name: self._own[name] for name in {"state", *self._placed} if name in self._own}
        objects["flags"] = _pieces.Flags(nn.ModuleList(s.submod for s in self._styles.stages))
        keeper = Keeper(objects, self.array_kinds, self.stateful)
        saved = keeper.save()
        yield
        keeper.load(saved)
