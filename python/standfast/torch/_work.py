"""A call in flight as PyTorch sees it, and the threads that complete futures."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from standfast import _process
from standfast._errors import Error, InvalidArgument, Timeout
from standfast.torch._call import Flight

#: The first errors that went into futures since this was cleared. PyTorch hands on only their text.
failures: list[Error] = []
_FAILURES_KEPT = 16

# Kept, so that their outputs arrive even if the script drops them.
_undelivered: dict[int, "Work"] = {}
_delivering = threading.RLock()


def settle() -> None:
    """Delivers the outputs of the works that have ended, waited for or not."""
    for work in list(_undelivered.values()):
        if work.has_ended():
            work.land()


class Work(dist.Work):
    """It has succeeded once all its `flights` have. The `deliveries` then run, once."""

    def __init__(
        self,
        flights: Sequence[Flight],
        outputs: Any,
        deliveries: Sequence[Callable[[], None]] = (),
        completer: "Completer | None" = None,
    ) -> None:
        super().__init__()
        self._flights = flights
        self._outputs = outputs
        self._deliveries = deliveries
        self._completer = completer
        self._future: torch.futures.Future[Any] | None = None
        if deliveries:
            _undelivered[id(self)] = self
        if _undelivered and not flights:
            settle()

    def has_ended(self) -> bool:
        return all(flight.test() for flight in self._flights)

    def land(self) -> None:
        """Once it has ended."""
        with _delivering:
            deliveries, self._deliveries = self._deliveries, ()
            try:
                for flight in self._flights:
                    flight.wait()
                for deliver in deliveries:
                    deliver()
            except Error:
                pass  # `wait` raises it.
            finally:
                _undelivered.pop(id(self), None)

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        if timeout:
            deadline = time.monotonic() + timeout.total_seconds()
            if not all(each.wait_for(deadline - time.monotonic()) for each in self._flights):
                raise Timeout(f"the call is still running after {timeout.total_seconds()} s")
        try:
            for flight in self._flights:
                flight.wait()
        finally:
            if _undelivered:
                settle()
        return True

    def synchronize(self) -> None:
        self.wait()

    def source_rank(self) -> int:
        envelope = self._flights[0].wait() if self._flights else None
        if envelope is None:
            raise InvalidArgument("only a receive has a source")
        return max(int(envelope.source), 0)  # There is none while a fault is held back.

    _source_rank = source_rank

    def is_completed(self) -> bool:
        if not self.has_ended():
            return False
        settle()
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Any:
        if self.has_ended():
            try:
                self.wait()
            except Error as error:
                return error
        return None

    def result(self) -> Any:
        self.wait()
        return self._outputs

    def get_future(self) -> "torch.futures.Future[Any]":
        if self._future is None:
            # DDP crashes on a future that was given set_exception, but not on one whose callback
            # has raised.
            ended: torch.futures.Future[Any] = torch.futures.Future()
            self._future = ended.then(_outputs_or_raise)
            if not self._flights:
                self.complete(ended)
            elif self._completer is not None:
                self._completer.submit(self, ended)
            else:  # Messages end in any order.
                alone = Completer()
                alone.submit(self, ended)
                alone.retire()
        return self._future

    def complete(self, ended: "torch.futures.Future[Any]") -> None:
        try:
            self.wait()
        except Error as error:
            if len(failures) < _FAILURES_KEPT:
                failures.append(error)
            ended.set_result(_Failed(error))
        else:
            ended.set_result(self._outputs)


class _Failed:
    def __init__(self, error: Error) -> None:
        self.error = error


def _outputs_or_raise(ended: "torch.futures.Future[Any]") -> Any:
    outcome = ended.value()
    if isinstance(outcome, _Failed):
        raise outcome.error
    return outcome


class Completer:
    """Completes a group's futures in the order of its collectives, and runs their callbacks."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        # A daemon, because the interpreter would wait for any other thread before it lets the
        # process leave the job. `_join_all` ends it before finalisation.
        self._thread = threading.Thread(target=self._run, name="standfast futures", daemon=True)
        self._guard = threading.Lock()
        self._retired = False

    def submit(self, work: Work, ended: "torch.futures.Future[Any]") -> None:
        with self._guard:
            if self._thread.ident is None and not self._retired:
                _running.add(self)
                self._thread.start()
            # A callback may wait for a collective of its own, which nobody else would complete.
            # The thread is gone in a forked child and at exit, where collectives fail at once.
            serves = self._thread.is_alive() and threading.current_thread() is not self._thread
            if serves and not self._retired:
                self._queue.put(lambda: work.complete(ended))
                return
        work.complete(ended)

    def _run(self) -> None:
        while (complete := self._queue.get()) is not None:
            complete()
            del complete  # Or the tensors would live until the next collective.
        _running.discard(self)

    def retire(self) -> None:
        """The thread ends once it has completed what it was given."""
        with self._guard:
            self._retired = True
            self._queue.put(None)


def _join_all() -> None:
    for completer in list(_running):
        completer.retire()
        completer._thread.join()


_running: set[Completer] = set()
_process.after_leaving.append(_join_all)
