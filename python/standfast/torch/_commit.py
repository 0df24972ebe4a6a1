"""Makes a step's first update its commit."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook

from standfast._errors import InvalidArgument
from standfast.torch import _line


def parameters_of(optimizer: Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class Gate:
    """Stands before every optimizer's and every protected GradScaler's `step`.

    With `snapshots`, a fault after the commit is undone too, so an update may follow a collective.
    """

    def __init__(
        self,
        commit: Callable[[], None],
        optimizers: Sequence[Optimizer],
        scalers: Sequence[Any],
        snapshots: bool,
    ) -> None:
        self._commit = commit
        self._optimizers = optimizers
        self._scalers = scalers
        self._snapshots = snapshots
        self._issued_at_commit = 0
        #: Whether anything has come through since this was last cleared.
        self.passed = False

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        hook = register_optimizer_step_pre_hook(self._before_optimizer)
        # A scaler would take a held fault's NaN for an overflow, and go on without the optimizer.
        for scaler in self._scalers:
            scaler.step = functools.partial(self._scaler_step, scaler.step)
        try:
            yield
        finally:
            hook.remove()
            for scaler in self._scalers:
                del scaler.step

    def _pass(self) -> None:
        self._commit()
        if not self.passed:
            self.passed, self._issued_at_commit = True, _line.issued
        elif _line.issued != self._issued_at_commit and not self._snapshots:
            raise InvalidArgument(
                "cannot repair an update that follows a collective after the step's commit: "
                "run every backward pass before the first optimizer.step(), "
                "or pass snapshot_every=1 to protect()"
            )

    def _scaler_step(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._pass()
        return step(*args, **kwargs)

    def _before_optimizer(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        if not any(optimizer is each for each in self._optimizers):
            self._require_covered(optimizer)
        closure = kwargs.get("closure", args[1] if len(args) > 1 else None)
        if not callable(closure):
            self._pass()
            return None

        def closure_then_commit() -> Any:
            loss = closure()
            self._pass()
            return loss

        if "closure" in kwargs:
            return args, {**kwargs, "closure": closure_then_commit}
        return (args[0], closure_then_commit, *args[2:]), kwargs

    def _require_covered(self, optimizer: Optimizer) -> None:
        """An optimizer inside a protected one is that one's business. Any other would be lost."""
        covered = {id(parameter) for each in self._optimizers for parameter in parameters_of(each)}
        if any(id(parameter) not in covered for parameter in parameters_of(optimizer)):
            raise InvalidArgument(
                f"an optimizer of type {type(optimizer).__name__} was stepped in the loop, "
                "but was not passed to protect()"
            )
