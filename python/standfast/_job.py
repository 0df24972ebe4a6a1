"""What `protect` returns: the calls that a script makes, and the checks of their arguments."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeVar, overload

from standfast import _process
from standfast._checks import derives_from, has_state, whole
from standfast._course import course_of
from standfast._errors import InvalidArgument
from standfast._framework import Framework
from standfast._phases import Phases
from standfast._runner import Intervals, Runner
from standfast._step import Step

_Batch = TypeVar("_Batch")
_REPORTED = ("link", "memory", "corrupted", "numerical")


def _is_data_loader(value: object) -> bool:
    return derives_from(value.__class__, "DataLoader")


class Job:
    """What `protect` returns. One thread runs its loop."""

    def __init__(
        self,
        framework: Framework,
        state: dict[Any, Any] | None,
        intervals: Intervals,
        phases: Phases,
    ) -> None:
        self._framework = framework
        self._state = state or {}
        # Saving a loader's state here would start its workers, so it waits for `steps`.
        self._loaders = self._set_aside(_is_data_loader)
        self._runner = Runner(framework, state, intervals, phases)

    @overload
    def steps(self, *, positions: int, start: int = 0) -> Iterator[Step]: ...
    @overload
    def steps(self, *, total: int, start: int = 0) -> Iterator[Step]: ...
    @overload
    def steps(
        self,
        loader: Iterable[_Batch],
        *,
        total: int | None = None,
        epochs: int | None = None,
        start: int = 0,
    ) -> Iterator[tuple[Step, _Batch]]: ...
    @overload
    def steps(
        self,
        loader: Iterable[_Batch],
        *,
        total: int | None = None,
        epochs: int | None = None,
        batches: int,
        start: int = 0,
    ) -> Iterator[tuple[Step, list[_Batch]]]: ...
    def steps(
        self,
        loader: Iterable[Any] | None = None,
        *,
        total: int | None = None,
        epochs: int | None = None,
        positions: int | None = None,
        batches: int | None = None,
        start: int = 0,
    ) -> Iterator[Any]:
        """Yields `(step, batch)`, or steps alone if there is no loader, from `start` to the end.

        With `batches`, a step has a list of so many, or of those that its epoch has left. An
        interrupted step comes again with the same index and batch. A replacement ignores
        `start`: it gets its state and its place when iteration begins.
        """
        if self._runner.has_steps:
            raise InvalidArgument("a job has one steps() loop, and this one has had it")
        if batches is not None and loader is None:
            raise InvalidArgument("batches= needs a loader")
        self._claim(loader)
        source = None if loader is None else self._framework.batches(loader)
        if source is not None and batches is not None:
            source.group_by(whole("batches", batches, 1))
        start = whole("start", start)
        course = course_of(_process.init(), source, total, epochs, positions, start)
        return self._runner.steps(course, start)

    def after(
        self, fn: Callable[[Step], object], every: int | Literal["epoch"] | None = None
    ) -> None:
        """Has all ranks call `fn(step)` after every so many steps or each epoch, and at the end.

        Each call is a transaction: after a fault in it, what it did to protected state is undone
        and it runs again on all ranks. It must not change weights.
        """
        if self._runner.has_begun:
            raise InvalidArgument("after() must be called before the steps() loop begins")
        self._runner.interludes.add(fn, every)

    def stop(self) -> None:
        """Ends the loop on all ranks at the next commit. One rank may call it."""
        self._runner.stop()

    def report(
        self,
        kind: Literal["link", "memory", "corrupted", "numerical"],
        text: str = "",
        *,
        back_to: int | None = None,
    ) -> None:
        """Reports a fault of this rank, from any thread.

        In `with step:` it skips the rest of the block, but after the commit a link fault lets the
        update finish. `back_to` is the latest step whose checkpoint will do for a numerical fault.
        """
        if kind not in _REPORTED:
            raise InvalidArgument(f"a fault's kind is one of {', '.join(_REPORTED)}, not {kind!r}")
        self._runner.report(kind, text, None if back_to is None else whole("back_to", back_to))

    def _set_aside(self, chosen: Callable[[object], bool]) -> dict[str, object]:
        pieces = self._framework.pieces
        names = [name for name, piece in pieces.items() if chosen(piece)]
        for name in names:
            self._framework.declared.pop(name, None)
        return {name: pieces.pop(name) for name in names}

    def _claim(self, loader: object) -> None:
        """The loop keeps its loader's place, whether or not `protect` was given the loader."""
        for name, other in self._loaders.items():
            if other is not loader:
                raise InvalidArgument(
                    f"cannot protect {name}: only the loader that is passed to steps() has its "
                    "place kept"
                )
        if has_state(loader):
            if any(value is loader for value in self._state.values()):
                raise InvalidArgument("take the loader out of state=: steps() keeps its place")
            self._set_aside(lambda piece: piece is loader)
