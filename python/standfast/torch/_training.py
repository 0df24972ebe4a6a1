"""What a PyTorch script needs as the protected loop's steps begin, commit and end."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from standfast._batches import Batches
from standfast._errors import Error
from standfast._replicas import Replicas
from standfast.torch import _dtensors, _loader, _pieces, _refusals, _work, _workers
from standfast.torch._commit import Gate
from standfast.torch._holdings import Holdings
from standfast.torch._oversight import oversight


class Training(Holdings):
    def __init__(
        self,
        pieces: Mapping[str, object],
        main: Replicas | None = None,
        rank: int = 0,
        size: int = 1,
    ) -> None:
        super().__init__(pieces, main, rank, size)
        self._muted = contextlib.ExitStack()
        self._versions = 0
        self._gate: Gate | None = None

    def batches(self, loader: Any) -> Batches:
        return _loader.batches_of(loader, self.array_kinds)

    @contextlib.contextmanager
    def running(self, commit: Callable[[], None], snapshots: bool) -> Iterator[None]:
        if snapshots:
            self._uncopied = []
        elif self._agreement is not None or self._layout.mesh is not None:
            _refusals.check_cannot_shrink(self._seat[1])
        self._gate = Gate(commit, self._optimizers, self._scalers, self._weights, snapshots)
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._styles.running(self._leaving_no_trace))
            for scheduler in self._plateaus:
                stack.enter_context(self._gate.watching(scheduler))
            with self._gate.installed(), _workers.sheltered(), self._muted:
                yield

    def step_began(self, padding: bool) -> None:
        _work.failures.clear()
        self._versions = sum(weight._version for weight in self._uncopied)
        if self._gate is not None:
            self._gate.passed = False
        self._styles.step_began()
        for weight in _pieces.Gradients([*self._weights.values()]).learners if padding else ():
            self._muted.enter_context(weight.register_hook(torch.zeros_like))

    @contextlib.contextmanager
    def interlude(self) -> Iterator[None]:
        assert self._gate is not None
        self._gate.passed = True  # Gradients that are left are the last step's.
        self._gate.in_interlude = True
        try:
            with _workers.none_persistent():
                yield
        finally:
            self._gate.in_interlude = False

    def watching(self, report: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
        return oversight.watching(report)

    def before_vote(self) -> None:
        oversight.drain()
        if self._gpu is not None:  # A kernel that fails must do so before the commit.
            self._gpu.finish()

    def after_vote(self) -> None:
        _work.settle()

    def step_ended(self, committed: bool, finished: bool) -> None:
        oversight.step_ended(committed)
        self._muted.close()
        self._styles.sharding.reshard()
        if not (committed and finished):
            self._forget_step(committed)
        elif self._gate is not None and not self._gate.passed and self._holds_gradients():
            warnings.warn(
                "a step ended with gradients but no optimizer.step(). A repair clears gradients, "
                "so accumulate them within one step",
                stacklevel=1,
            )

    def _holds_gradients(self) -> bool:
        gradients = (each.grad for each in self._optimized.values() if each.grad is not None)
        return any(_dtensors.local(gradient).any() for gradient in gradients)

    def rolled_back(self) -> None:
        self._styles.rolled_back()

    def _forget_step(self, committed: bool) -> None:
        self._styles.forget_step()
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
