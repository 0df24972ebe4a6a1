"""Drives the native loop, which makes all the decisions, and ends it however the script leaves."""

import contextlib
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any

from standfast import _native, _process
from standfast._batches import END
from standfast._course import SEEDS, Course
from standfast._errors import Error, InvalidArgument, Mismatch, PeerFailed, Timeout
from standfast._framework import Framework
from standfast._interludes import Interludes
from standfast._phases import Phases, returning_errors
from standfast._state import State
from standfast._step import Ended, Step, ending_quietly, is_ending, is_orderly

#: In steps: of snapshots, checkpoints and verification.
Intervals = tuple[int | None, int | None, int | None]


class Runner:
    """It belongs to the thread that runs the loop, but for `stop` and `report`."""

    def __init__(
        self,
        framework: Framework,
        state: dict[Any, Any] | None,
        intervals: Intervals,
        phases: Phases,
    ) -> None:
        self.interludes = Interludes()
        self._framework = framework
        self._own: dict[str, object] = {} if state is None else {"state": state}
        self._intervals = intervals
        self._phases = phases
        self._world = _process.init()
        self._loop: _native.Loop | None = None  # Set while the loop is open.
        self._steps: Generator[Any, None, None] | None = None
        self._step: Step | None = None
        self._thread: threading.Thread | None = None
        self._state, loop = self._prepare(interludes=True)
        _, checkpoint_every, verify_every = loop.intervals()
        self._checkpoints = checkpoint_every is not None
        self._verifies = bool(verify_every)

    @property
    def has_steps(self) -> bool:
        return self._steps is not None

    @property
    def has_begun(self) -> bool:
        return self._thread is not None

    def steps(self, course: Course, start: int) -> Iterator[Any]:
        self._steps = self._run(course, start)
        return _native.WatchedIterator(self._steps, self._close)

    def stop(self) -> None:
        if self._loop is None:
            raise InvalidArgument("stop() was called outside the steps() loop")
        self._loop.stop()

    def report(self, kind: str, text: str, latest: int | None) -> None:
        loop, step = self._loop, self._step
        if loop is None:
            raise InvalidArgument("report() was called outside the steps() loop")
        if threading.current_thread() is not self._thread:
            step = None
        # A disturbed step's NaN may be that of a failed collective. A real one comes again.
        doubtful = kind == "numerical" and step is not None and step.disturbed
        if not doubtful:
            loop.report(kind, str(text).encode(errors="replace").decode(), latest)
        if step is not None and not (step.committed and (doubtful or kind == "link")):
            step._skip()

    def _prepare(self, interludes: bool) -> tuple[State, _native.Loop]:
        self._framework.shard_windows()
        parts = self._framework.parts()
        parts.own.update(self._own)
        if "state" in self._own:
            parts.shares[0].fitted["state"] = "a dict"
        if SEEDS in self._own:
            parts.shares[0].fitted["the loader"] = "a loader"
            parts.caught_up.append(SEEDS)
        state = State(parts, self._framework)
        phases: dict[str, Callable[..., object]] = {
            name: returning_errors(callback)
            for name, callback in vars(self._phases).items()
            if callback is not None
        }
        phases["rollback"] = returning_errors(self._roll_back)
        intervals = self._intervals
        if intervals[0] is None and self._framework.needs_snapshots(interludes):
            intervals = (1, *intervals[1:])
        loop = _process.membership().protect(state, intervals, phases)
        loop.check()
        self._snapshots = bool(loop.intervals()[0])
        return state, loop

    def _roll_back(self, index: int) -> None:
        self._state.catch_up(self._world)
        self._framework.rolled_back()
        if self._phases.rollback is not None:
            self._phases.rollback(index)

    def _begin(self, loop: _native.Loop, course: Course, start: int, due: list[Any]) -> None:
        with ending_quietly():
            loop.begin(course.total, start, course.positions, due)
            try:
                # The checkpoint may lack a rank. A replacement has just been through a rollback.
                if self._checkpoints and not _native.replaced():
                    self._state.catch_up(self._world)
            except (PeerFailed, Timeout):
                if not loop.disturbed():  # Or else the repair catches up.
                    raise
        course.resume(loop)

    def _run(self, course: Course, start: int) -> Generator[Any, None, None]:
        due = self.interludes.intervals(course)
        self._own.update(course.own)
        # Anew: the script may have loaded a checkpoint by now.
        self._state, loop = self._prepare(bool(self.interludes))
        self._state.compare(self._world)
        self._loop, self._thread = loop, threading.current_thread()
        _process.before_leaving.append(self._close)
        try:
            with (
                self._framework.running(self._commit_before_update, self._snapshots),
                self._framework.watching(lambda why: self.report("link", why, None)),
            ):
                self._begin(loop, course, start, due)
                while self._next(loop):
                    if (number := loop.interlude()) is not None:
                        self._run_interlude(loop, course, number)
                        continue
                    step = self._begin_step(loop, course)
                    try:
                        yield from self._offer(step, loop, course)
                    except GeneratorExit:
                        self._leave(step)
                        return
                    self._end_step(step)
            self._loop = None
            course.show_loader()
        except BaseException as exception:
            self._give_up(exception)
            raise
        finally:
            _process.before_leaving.remove(self._close)
            if course.batches is not None:
                course.batches.close()

    def _offer(self, step: Step, loop: _native.Loop, course: Course) -> list[Any]:
        """What the script gets of the step: one item, or none."""
        if course.batches is None:
            return [step]
        batch = course.take(loop)
        step._stand_at(course.place(loop.index(), loop.position()))
        return [] if batch is END else [(step, batch)]

    def _next(self, loop: _native.Loop) -> bool:
        with ending_quietly():
            return loop.next()

    def _begin_step(self, loop: _native.Loop, course: Course) -> Step:
        index = loop.index()
        # At each power of two, so the cost fades. The native check would find a difference too,
        # and can repair it.
        if not self._verifies and index > 0 and index & (index - 1) == 0:
            loop.hold_faults(True)
            try:
                self._state.compare(self._world)
            finally:
                loop.hold_faults(False)
        self._state.note_step(index)
        step = self._open(loop, course)
        self._framework.step_began(step.padding)
        return step

    def _open(self, loop: _native.Loop, course: Course) -> Step:
        if not self._snapshots:
            self._state.mark()
        place = course.place(loop.index(), loop.position())
        self._step = Step(place, loop, self._snapshots, self._framework, self._give_up)
        return self._step

    def _run_interlude(self, loop: _native.Loop, course: Course, number: int) -> None:
        transaction = self._open(loop, course)
        course.show_loader()
        self._framework.step_began(padding=False)
        # A fault raises here, so that no metric or file is made of a failed collective's output.
        with transaction, self._framework.interlude():
            loop.hold_faults(False)
            self.interludes.call(number, transaction._as_past())
        self._end_step(transaction)

    def _end_step(self, step: Step) -> None:
        if self._loop is None:
            raise Error("the loop cannot go on after an exception has left `with step:`")
        with ending_quietly():
            step._end()
        self._step = None
        self._framework.step_ended(step.committed, finished=not step._cut_short)
        if not step.committed:
            self._state.undo()

    def _commit_before_update(self) -> None:
        if self._loop is not None and self._loop.interlude() is not None:
            raise InvalidArgument("a function given to after() must not update weights")
        if self._step is not None:
            self._step.commit()

    def _give_up(self, exception: BaseException) -> None:
        """Ends the loop on this rank, which is then replaced unless all ranks end here."""
        if self._loop is None:
            return
        loop, self._loop = self._loop, None
        if isinstance(exception, Ended):
            return
        if is_ending(exception) and loop.disturbed():  # From a collective between steps.
            _process.instead_of_traceback = exception, str(Ended(exception))
        elif isinstance(exception, Mismatch | InvalidArgument) and exception.ranks:
            with contextlib.suppress(Error):  # Whatever leaving finds follows from the first error.
                loop.leave()
        else:
            if self._is_stranded(loop, exception):
                self._restart(loop)
            # What follows a committed step's block never runs again, so a repair would hide this.
            step = self._step
            loop.abandon(replaceable=step is None or not (step.committed and step._ended))
            _process.fail(exception)

    def _is_stranded(self, loop: _native.Loop, exception: BaseException) -> bool:
        """Whether a fault has failed a collective between steps, which leaves the state good."""
        cause = self._framework.error_behind(exception) or exception
        step = self._step
        between = step is not None and not step._inside and (step._ended or not step._cut_short)
        return between and isinstance(cause, PeerFailed | Timeout) and loop.disturbed()

    def _restart(self, loop: _native.Loop) -> None:
        """Returns only if the job cannot start again from a checkpoint."""
        if self._checkpoints and self._step is not None:
            if not self._step.committed:
                self._state.undo()
            with contextlib.suppress(Error):  # The script's exception tells more.
                loop.restart()

    def _leave(self, step: Step) -> None:
        """After a `break`. Python lets no exception out of that, so a failure is shown here."""
        if self._loop is None:
            return
        loop, self._loop = self._loop, None
        try:
            if step._voted and not step.committed:
                self._state.undo()
            loop.leave()
        except Error as error:
            _native.fail_at_exit()
            print(
                f"standfast.{type(error).__name__}: rank {_process.first_rank()} left the loop "
                f"in step {step.index}, and will exit with status 1: {error}",
                file=sys.stderr,
                flush=True,
            )

    def _close(self, exception: BaseException | None = None) -> None:
        """The script is done with the iterator, perhaps because of `exception`."""
        if exception is not None and not is_orderly(exception):
            self._give_up(exception)
        if self._steps is not None:
            self._steps.close()
