"""The threads that complete futures."""

import queue
import threading
from collections.abc import Callable

from standfast import _process


class Completer:
    """Completes a group's futures in the order of its collectives, and runs their callbacks."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        # A daemon, because the interpreter would wait for any other thread before it lets the
        # process leave the job. `_join_all` ends it before finalisation.
        self._thread = threading.Thread(target=self._run, name="standfast futures", daemon=True)
        self._guard = threading.Lock()
        self._retired = False

    def submit(self, complete: Callable[[], None]) -> None:
        """`complete` waits for a call to end, and does not raise."""
        with self._guard:
            if self._thread.ident is None and not self._retired:
                _running.add(self)
                self._thread.start()
            # A callback may wait for a collective of its own, which nobody else would complete.
            # The thread is gone in a forked child and at exit, where collectives fail at once.
            serves = self._thread.is_alive() and threading.current_thread() is not self._thread
            if serves and not self._retired:
                self._queue.put(complete)
                return
        complete()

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
