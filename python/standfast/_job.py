"""`protect`, and the loop of steps that it gives. The native loop makes all the decisions."""

import contextlib
import operator
import sys
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar, overload

from standfast import _native, _process
from standfast._batches import Batches
from standfast._errors import Error, InvalidArgument, Mismatch
from standfast._framework import Framework
from standfast._state import State
from standfast._step import Step, is_orderly

_Batch = TypeVar("_Batch")


def protect(
    *, state: dict[Any, Any] | None = None, replicas: int | None = None, **pieces: object
) -> "Job":
    """Names the state that is to survive the loss of a rank.

    Each keyword is an array, a tensor, a generator, or has `state_dict` and `load_state_dict`. All
    but generators must be the same on every rank. `state` holds this rank's own plain values.
    `replicas`, the number of ranks, declares that the script keeps a model equal without DDP.
    """
    world = _process.init()
    if state is not None and not isinstance(state, dict):
        raise InvalidArgument(f"state must be a dict, not of type {type(state).__name__}")
    if replicas not in (None, world.size):
        raise InvalidArgument(
            f"replicas is {replicas!r}, but sharded state cannot be repaired: "
            f"each of the {world.size} ranks must be a replica"
        )
    if "torch" in sys.modules:
        from standfast.torch._training import Training

        return Job(Training(pieces, needs_ddp=replicas is None and world.size > 1), state)
    return Job(Framework(pieces), state)


def _count(name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**63:
        raise InvalidArgument(f"{name} must be a whole number, 0 or more, not {value!r}")
    return operator.index(value)


class Job:
    """What `protect` returns. One thread runs its loop."""

    def __init__(self, framework: Framework, state: dict[Any, Any] | None) -> None:
        self._framework = framework
        self._own = {} if state is None else {"state": state}
        self._world = _process.init()
        self._started = False
        self._loop: _native.Loop | None = None  # Set while the loop is open.
        self._steps: Generator[Any, None, None] | None = None
        self._step: Step | None = None
        self._gather_state().validate()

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
    def steps(
        self,
        loader: Iterable[Any] | None = None,
        *,
        total: int | None = None,
        epochs: int | None = None,
        start: int = 0,
    ) -> Iterator[Any]:
        """Yields `(step, batch)`, or steps alone if there is no loader, from `start` to the end.

        An interrupted step comes again with the same index and batch. A replacement ignores
        `start`: it gets its state and its place when iteration begins.
        """
        if self._started:
            raise InvalidArgument("a job has one steps() loop, and this one has had it")
        if (total is None) == (epochs is None):
            raise InvalidArgument("steps() needs either total= or epochs=")
        batches = None if loader is None else self._framework.batches(loader)
        if epochs is not None:
            if batches is None:
                raise InvalidArgument("epochs= needs a loader; without one, pass total=")
            total = _count("epochs", epochs) * batches.length
        self._steps = self._run(batches, _count("total", total), _count("start", start))
        self._started = True
        return _native.WatchedIterator(self._steps, self._close)

    def stop(self) -> None:
        """Ends the loop on all ranks after the next step that commits. One rank may call it."""
        if self._loop is None:
            raise InvalidArgument("stop() was called outside the steps() loop")
        self._loop.stop()

    def _gather_state(self) -> State:
        parts = self._framework.parts()
        parts.own.update(self._own)
        return State(parts, self._framework)

    def _run(self, batches: Batches | None, total: int, start: int) -> Generator[Any, None, None]:
        if batches is not None:
            self._own["the loader's seeds"] = batches.origins
        state = self._gather_state()  # Anew: the script may have loaded a checkpoint by now.
        state.compare(self._world)
        loop = self._loop = _process.membership().protect(state)
        _process.before_leaving.append(self._close)
        try:
            with self._framework.running(self._commit_before_update):
                loop.begin(total, start)
                while loop.next():
                    step = self._begin_step(loop, state, batches, total)
                    item = step if batches is None else (step, batches.fetch(step.index, total))
                    try:
                        yield item
                    except GeneratorExit:
                        self._leave(state, step)
                        return
                    self._end_step(state, step)
            self._loop = None
        except BaseException as exception:
            self._give_up(exception)
            raise
        finally:
            _process.before_leaving.remove(self._close)
            if batches is not None:
                batches.close()

    def _begin_step(
        self, loop: _native.Loop, state: State, batches: Batches | None, total: int
    ) -> Step:
        index = loop.index()
        length = total if batches is None else batches.length
        last = (index + 1) % length == 0 or index + 1 == total
        if index > 0 and index & (index - 1) == 0:  # At each power of two, so the cost fades.
            loop.hold_faults(True)
            try:
                state.compare(self._world)
            finally:
                loop.hold_faults(False)
        state.mark()
        self._framework.step_began()
        behind = self._framework.error_behind
        self._step = Step(index, index // length, last, loop, behind, self._give_up)
        return self._step

    def _end_step(self, state: State, step: Step) -> None:
        if self._loop is None:
            raise Error("the loop cannot go on after an exception has left `with step:`")
        step._end()
        self._step = None
        self._framework.step_ended(step.committed)
        if not step.committed:
            state.undo()

    def _commit_before_update(self) -> None:
        if self._step is not None:
            self._step.commit()

    def _give_up(self, exception: BaseException) -> None:
        """Ends the loop on this rank, which is then replaced unless all ranks end here."""
        if self._loop is None:
            return
        loop, self._loop = self._loop, None
        if isinstance(exception, Mismatch | InvalidArgument) and exception.ranks:
            with contextlib.suppress(Error):  # Whatever leaving finds follows from the first error.
                loop.leave()
        else:
            # What follows a committed step's block never runs again, so a repair would hide this.
            step = self._step
            loop.abandon(replaceable=step is None or not (step.committed and step._ended))
            _process.fail(exception)

    def _leave(self, state: State, step: Step) -> None:
        """After a `break`. Python lets no exception out of that, so a failure is shown here."""
        if self._loop is None:
            return
        loop, self._loop = self._loop, None
        try:
            if step._voted and not step.committed:
                state.undo()
            loop.leave()
        except Error as error:
            _native.fail_at_exit()
            print(
                f"standfast.{type(error).__name__}: rank {self._world.rank} left the loop in step "
                f"{step.index}, and will exit with status 1: {error}",
                file=sys.stderr,
                flush=True,
            )

    def _close(self, exception: BaseException | None = None) -> None:
        """The script is done with the iterator, perhaps because of `exception`."""
        if exception is not None and not is_orderly(exception):
            self._give_up(exception)
        if self._steps is not None:
            self._steps.close()
