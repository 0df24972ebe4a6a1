"""The functions given to `Job.after`. The native loop says when each runs."""

from collections.abc import Callable
from typing import Any

from standfast._checks import whole
from standfast._course import Course, StreamEpochs
from standfast._errors import InvalidArgument
from standfast._step import Step

_EPOCH = "epoch"


class Interludes:
    def __init__(self) -> None:
        self._given: list[tuple[Callable[[Step], object], int | str]] = []
        self._calls: list[Callable[[Step], object]] = []  # By the native loop's numbers.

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
        intervals = []
        for fn, every in self._given:
            if not isinstance(every, str):
                intervals.append((fn, (every, 0)))
            elif course.epoch_positions is not None:
                intervals.append((fn, (0, course.epoch_positions)))
            elif isinstance(course, StreamEpochs):
                # Any step may end an epoch, and `stop` may end the loop within one.
                intervals += [(_if_last_is(True, fn), (1, 0)), (_if_last_is(False, fn), (0, 0))]
            else:
                raise InvalidArgument(
                    f'after(every="{_EPOCH}") needs a loader that has a length, '
                    "or a stream and epochs="
                )
        self._calls = [fn for fn, _ in intervals]
        return [interval for _, interval in intervals]

    def call(self, number: int, step: Step) -> None:
        self._calls[number](step)


def _if_last_is(last: bool, fn: Callable[[Step], object]) -> Callable[[Step], object]:
    return lambda step: fn(step) if step.last == last else None
