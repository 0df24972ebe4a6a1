"""`protect`, which names a job's state."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from standfast import _process
from standfast._checks import whole
from standfast._errors import InvalidArgument
from standfast._framework import Framework
from standfast._job import Job
from standfast._phases import Phases
from standfast._replicas import declare
from standfast._windows import as_state


def protect(
    *,
    state: dict[Any, Any] | None = None,
    replicas: int | None = None,
    shift: int | None = None,
    holders: Iterable[Iterable[int]] | None = None,
    snapshot_every: int | None = None,
    checkpoint_every: int | None = None,
    verify_every: int | None = None,
    phases: Phases | None = None,
    **pieces: object,
) -> Job:
    """Names the state that is to survive the loss of a rank.

    Each keyword is an array, a tensor, a generator, or has `state_dict` and `load_state_dict`.
    `state` holds this rank's own plain values. All else but generators must be the same on every
    rank, unless `replicas`, `shift` or `holders` say who holds the same, as for `Replicated`.
    A window, or an array in one, is this rank's own shard. Counters are kept, named here or not.
    The intervals are in steps, and 0 means never.
    """
    world = _process.init()
    if state is not None and not isinstance(state, dict):
        raise InvalidArgument(f"state must be a dict, not of type {type(state).__name__}")
    if phases is not None and not isinstance(phases, Phases):
        raise InvalidArgument(f"phases must be a standfast.Phases, not {phases!r}")
    intervals = (
        _interval("snapshot_every", snapshot_every),
        _interval("checkpoint_every", checkpoint_every),
        _interval("verify_every", verify_every),
    )
    kind: Callable[..., Framework] = Framework
    if "torch" in sys.modules:
        from standfast.torch._training import Training

        kind = Training
    if "accelerate" in sys.modules:
        from standfast.torch._accelerate import Accelerated

        kind = Accelerated
    framework = kind(as_state(pieces), declare(replicas, shift, holders), world.rank, world.size)
    return Job(framework, state, intervals, phases or Phases())


def _interval(name: str, steps: int | None) -> int | None:
    return None if steps is None else whole(name, steps)
