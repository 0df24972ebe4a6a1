"""Another backend's group, kept on a thread that can be left behind if it sticks."""

import contextlib
import ctypes
import dataclasses
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from standfast import _process
from standfast._errors import Error, NotFound, Timeout
from standfast.torch import _device
from standfast.torch._moves import Move
from standfast.torch._store import AgentStore

#: Makes the other backend's group for a device, from a store, a name, the rank and the size.
Maker = Callable[[torch.device, AgentStore, str, int, int], Any]

ABORT_SECONDS = 30.0  # Past it the process ends.
_LOOK = timedelta(seconds=0.2)
_EXIT_SECONDS = 1.0  # For a call that was given up to return.
_LONGEST_EXIT_SECONDS = 120

_alive: set["Inner"] = set()  # Those whose thread still runs.


@dataclasses.dataclass
class Attempt:
    ended: threading.Event = dataclasses.field(default_factory=threading.Event)
    failure: str = ""
    #: Whether the backend turned the call down without starting it.
    declined: bool = False


class _Meeting(AgentStore):
    """Stops waiting for peers once the group is abandoned."""

    def __init__(self, prefix: str, abandoned: threading.Event) -> None:
        super().__init__(prefix)
        self._abandoned = abandoned

    def get(self, key: str) -> bytes:
        self.wait([key])
        return super().get(key)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        while not self._abandoned.is_set():
            with contextlib.suppress(NotFound, Timeout):
                return super().wait(keys, _LOOK)
        raise Error("the group was abandoned")


class Inner:
    """`number` is the same on all members, and is used once in a job."""

    def __init__(self, make: Maker, number: int, rank: int, size: int) -> None:
        self.number, self.rank, self.size = number, rank, size
        self.abandoned = threading.Event()
        self._make = make
        self._aborted = threading.Event()
        self._groups: dict[str, Any] = {}  # By the type of device.
        self._unaborted: list[Any] = []
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._guard = threading.Lock()
        self._last: Attempt | None = None
        self._aborter = threading.Thread(target=self._abort, name="standfast abort", daemon=True)
        self._thread = threading.Thread(target=self._serve, name="standfast inner", daemon=True)
        _alive.add(self)
        self._thread.start()

    def start(self, move: Move, where: torch.device, device: _device.Device | None) -> Attempt:
        """The attempt may never end."""
        attempt = Attempt()
        with self._guard:
            if not self.abandoned.is_set():
                self._last = attempt
                self._tasks.put(lambda: self._try(attempt, move, where, device))
        return attempt

    def _try(
        self, attempt: Attempt, move: Move, where: torch.device, device: _device.Device | None
    ) -> None:
        try:
            with _device.aside(device):
                group = self._group_for(where)
                try:
                    work = move.start(group)
                except Exception as error:
                    attempt.declined = not isinstance(error, dist.DistError | OSError)
                    raise
                work.wait()
            if device is not None:  # That wait only ordered the stream, and knew no outcome.
                with device.aside():
                    work.wait()
        except Exception as error:
            attempt.failure = _process.failure_of(error)
        attempt.ended.set()

    def _group_for(self, where: torch.device) -> Any:
        if where.type not in self._groups:
            name = f"supervised-{self.number}-{where.type}"
            store = _Meeting(f"{name}/", self.abandoned)
            self._groups[where.type] = self._make(where, store, name, self.rank, self.size)
            self._unaborted.append(self._groups[where.type])
        if self.abandoned.is_set():
            raise Error("the group was abandoned")
        return self._groups[where.type]

    def _serve(self) -> None:
        while (task := self._tasks.get()) is not None:
            task()
            del task  # Or the copies would live until the next collective.
        if self._aborter.ident is not None:
            self._aborter.join()
        self._abort()
        # Only now, with no call running, is destroying them sure to wait for no peer. It closes
        # their connections, which frees the peers that wait for this rank.
        self._groups.clear()
        _alive.discard(self)

    def _abort(self) -> None:
        try:
            while self._unaborted:
                self._unaborted.pop().abort()
        finally:
            self._aborted.set()

    def is_in_a_call(self) -> bool:
        return self._last is not None and not self._last.ended.is_set()

    def abandon(self) -> None:
        """Returns at once."""
        with self._guard:
            if self.abandoned.is_set():
                return
            self.abandoned.set()
            if self.is_in_a_call():
                self._aborter.start()
            self._tasks.put(None)

    def await_abort(self) -> None:
        """A device would be of no use with a collective left running on it."""
        if not self._aborted.wait(ABORT_SECONDS):
            end_process(f"aborting the other backend took more than {ABORT_SECONDS:g} s")


def abandon_all() -> None:
    """Together, because one's abort may wait for another's collective."""
    inners = list(_alive)
    for inner in inners:
        inner.abandon()
    for inner in inners:
        inner.await_abort()


def end_process(why: str) -> NoReturn:
    """The last resort. In a protected loop the rank is then replaced."""
    print(f"standfast: rank {_process.first_rank()} ends: {why}", file=sys.stderr, flush=True)
    _process.fail(Error(why))
    os._exit(1)


def finish() -> None:
    """For the interpreter's exit."""
    abandon_all()
    deadline = time.monotonic() + _EXIT_SECONDS
    for inner in list(_alive):
        inner._thread.join(max(0.0, deadline - time.monotonic()))
        if not inner.is_in_a_call():  # It is only taking its groups down, and waits for nobody.
            inner._thread.join(ABORT_SECONDS)
    if _alive:
        # A peer's exit may yet wake a stuck thread. Python would then end it by unwinding, which
        # PyTorch's C++ answers with std::terminate. Let that stop the one thread instead.
        set_terminate = ctypes.CDLL("libstdc++.so.6")._ZSt13set_terminatePFvvE
        set_terminate(ctypes.CDLL(None).pause)
        signal.alarm(_LONGEST_EXIT_SECONDS)  # The thread that is stopped might be the main one.
