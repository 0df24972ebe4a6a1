"""The functions given to `Job.after`. The native loop says when each runs."""

from collections.abc import Callable
from typing import Any

from standfast._course import Course
from standfast._errors import InvalidArgument
from standfast._replicas import whole
from standfast._step import Step

_EPOCH = "epoch"


class Interludes:
    def __init__(self) -> None:
        self._given: list[tuple[Callable[[Step], object], int | str]] = []

    def __bool__(self) -> bool:
        return bool(self._given)

    def add(self, fn: Callable[[Step], object], every: Any) -> None:
        if not callable(fn):
            raise InvalidArgument(f"after() takes a function of the step, not {fn!r}")
        if isinstance(every, str) and every != _EPOCH:
            raise InvalidArgument(f'every must be "{_EPOCH}" or a number of steps, not {every!r}')
        if not isinstance(every, str):
            every = 0 if every is None else whole("every", every, 1)
        self._given.append((fn, every))

    def intervals(self, course: Course) -> list[tuple[int, int]]:
        """Of each, in steps and in positions, where 0 is never."""
        if course.epoch_positions is None and any(every == _EPOCH for _, every in self._given):
            raise InvalidArgument(f'after(every="{_EPOCH}") needs a loader that has a length')
        return [
            (0, course.epoch_positions or 0) if isinstance(every, str) else (every, 0)
            for _, every in self._given
        ]

    def call(self, number: int, step: Step) -> None:
        self._given[number][0](step)
