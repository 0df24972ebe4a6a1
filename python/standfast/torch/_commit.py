"""Makes a step's first update its commit."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from standfast._errors import InvalidArgument
from standfast.torch import _line
from standfast.torch._optimizers import parameters_of


class Gate:
    """Stands before every optimizer's and every protected GradScaler's `step`.

    With `snapshots`, a fault after the commit is undone too, so an update may follow a collective.
    `weights` has the ids of all protected weights.
    """

    def __init__(
        self,
        commit: Callable[[], None],
        optimizers: Sequence[Optimizer],
        scalers: Sequence[Any],
        weights: Collection[int],
        snapshots: bool,
    ) -> None:
        self._commit = commit
        self._optimizers = optimizers
        self._scalers = scalers
        self._weights = weights
        self._snapshots = snapshots
        self._issued_at_commit = 0
        #: Whether anything has come through since this was last cleared.
        self.passed = False
        #: Whether a function given to `after` is running, in which a fault raises.
        self.in_interlude = False

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        before = register_optimizer_step_pre_hook(self._before_optimizer)
        after = register_optimizer_step_post_hook(self._after_optimizer)
        # A scaler would take a held fault's NaN for an overflow, and go on without the optimizer.
        for scaler in self._scalers:
            scaler.step = functools.partial(self._scaler_step, scaler.step)
        try:
            yield
        finally:
            before.remove()
            after.remove()
            for scaler in self._scalers:
                del scaler.step

    @contextlib.contextmanager
    def watching(self, scheduler: object) -> Iterator[None]:
        """Through its class, since whatever is set on a scheduler becomes part of its state."""
        cls = next(each for each in type(scheduler).__mro__ if "step" in vars(each))
        step = vars(cls)["step"]

        @functools.wraps(step)
        def checked(stepped: object, *args: Any, **kwargs: Any) -> Any:
            if stepped is scheduler and self._follows_collective():
                raise InvalidArgument(
                    "cannot repair a scheduler's step that follows a collective after the step's "
                    "commit: step it in a function given to job.after(), or pass "
                    "snapshot_every=1 to protect()"
                )
            return step(stepped, *args, **kwargs)

        cls.step = checked  # type: ignore[attr-defined]
        try:
            yield
        finally:
            cls.step = step  # type: ignore[attr-defined]

    def _follows_collective(self) -> bool:
        """Whether a fault in one could have spoiled what is now done, for good."""
        is_undone = self._snapshots or self.in_interlude
        return self.passed and not is_undone and _line.issued != self._issued_at_commit

    def _pass(self) -> None:
        self._commit()
        if not self.passed:
            self.passed, self._issued_at_commit = True, _line.issued
        elif self._follows_collective():
            raise InvalidArgument(
                "cannot repair an update that follows a collective after the step's commit: "
                "run every backward pass before the first optimizer.step(), "
                "or pass snapshot_every=1 to protect()"
            )

    def _scaler_step(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._pass()
        return step(*args, **kwargs)

    def _after_optimizer(self, optimizer: Optimizer, args: object, kwargs: object) -> None:
        if self._follows_collective():
            raise InvalidArgument(
                f"cannot repair the update of {type(optimizer).__name__}, which has collectives "
                "of its own: pass snapshot_every=1 to protect()"
            )

    def _before_optimizer(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        # `get_state_dict` steps an optimizer that has no state, at a rate of 0.
        if self.in_interlude and all(group.get("lr") == 0 for group in optimizer.param_groups):
            return None
        if not any(optimizer is each for each in self._optimizers):
            if self.in_interlude and not self._updates_protected(optimizer):
                return None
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

    def _updates_protected(self, optimizer: Optimizer) -> bool:
        return any(id(parameter) in self._weights for parameter in parameters_of(optimizer))

    def _require_covered(self, optimizer: Optimizer) -> None:
        """An optimizer inside a protected one is that one's business. Any other would be lost."""
        covered = {id(parameter) for each in self._optimizers for parameter in parameters_of(each)}
        if any(id(parameter) not in covered for parameter in parameters_of(optimizer)):
            raise InvalidArgument(
                f"an optimizer of type {type(optimizer).__name__} was stepped in the loop, "
                "but was not passed to protect()"
            )
