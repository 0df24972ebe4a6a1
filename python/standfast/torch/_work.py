"""A collective in flight as PyTorch sees it, and the thread that completes its future."""

import queue
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from standfast import _native, _process
from standfast._errors import Error, Timeout

#: The first errors that went into futures since this was cleared. PyTorch hands on only their text.
failures: list[Error] = []
_FAILURES_KEPT = 16


class Work(dist.Work):
    """`work` is None if the collective has succeeded already. `deliver` runs once if it does."""

    def __init__(
        self,
        work: _native.Work | None,
        outputs: list[torch.Tensor],
        deliver: Callable[[], None] | None = None,
    ) -> None:
        super().__init__()
        self._work = work
        self._outputs = outputs
        self._deliver = deliver
        self._delivering = threading.Lock()
        self._future: torch.futures.Future[Any] | None = None
        if deliver is not None:
            if work is None:
                self.wait()
            else:
                self.get_future()  # The outputs arrive even if the script drops this object.

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        if self._work is not None:
            if timeout and not self._work.wait_for(timeout.total_seconds()):
                raise Timeout(f"the collective is still running after {timeout.total_seconds()} s")
            self._work.wait()
        if self._deliver is not None:
            with self._delivering:
                if self._deliver is not None:
                    self._deliver()
                    self._deliver = None
        return True

    def is_completed(self) -> bool:
        if self._work is not None and not self._work.test():
            return False
        self.exception()
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Any:
        if self._work is None or self._work.test():
            try:
                self.wait()
            except Error as error:
                return error
        return None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> "torch.futures.Future[Any]":
        if self._future is None:
            # DDP crashes on a future that was given set_exception, but not on one whose callback
            # has raised.
            ended: torch.futures.Future[Any] = torch.futures.Future()
            self._future = ended.then(_outputs_or_raise)
            _completer.submit(self, ended)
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


class _Completer:
    """Completes futures in the order of their collectives. Their callbacks run on its thread."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        # A daemon, because the interpreter would wait for any other thread before it lets the
        # process leave the job. `_stop` joins it before finalisation.
        self._thread = threading.Thread(target=self._run, name="standfast futures", daemon=True)
        self._starting = threading.Lock()

    def submit(self, work: Work, ended: "torch.futures.Future[Any]") -> None:
        if self._thread.ident is None:
            with self._starting:
                if self._thread.ident is None:
                    self._thread.start()
                    _process.after_leaving.append(self._stop)
        # A callback may wait for a collective of its own, which nobody else would complete. The
        # thread is gone in a forked child and at exit, where collectives fail at once.
        if threading.current_thread() is self._thread or not self._thread.is_alive():
            work.complete(ended)
        else:
            self._queue.put(lambda: work.complete(ended))

    def _run(self) -> None:
        while (complete := self._queue.get()) is not None:
            complete()
            del complete  # Or the tensors would live until the next collective.

    def _stop(self) -> None:
        self._queue.put(None)
        self._thread.join()


_completer = _Completer()
