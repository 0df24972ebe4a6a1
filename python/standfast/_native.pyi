"""The module that python/binding/ builds."""

import enum
from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, Protocol, SupportsIndex, TypeVar, final, overload

_T = TypeVar("_T")

class Collective(enum.Enum):
    barrier = 0
    broadcast = 1
    allgather = 2
    allreduce = 3

class Replay(enum.Enum):
    restore = 0
    best_effort = 1
    verify = 2

@final
class Work:
    def test(self) -> bool: ...
    def wait(self) -> None: ...
    def wait_for(self, seconds: float) -> bool: ...

@final
class Group:
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @overload
    def allreduce(
        self,
        array: Any,
        op: str = "sum",
        *,
        out: Any = None,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[True] = True,
    ) -> None: ...
    @overload
    def allreduce(
        self,
        array: Any,
        op: str = "sum",
        *,
        out: Any = None,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[False],
    ) -> Work: ...
    @overload
    def broadcast(
        self,
        array: Any,
        root: SupportsIndex = 0,
        *,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[True] = True,
    ) -> None: ...
    @overload
    def broadcast(
        self,
        array: Any,
        root: SupportsIndex = 0,
        *,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[False],
    ) -> Work: ...
    @overload
    def allgather(
        self,
        array: Any,
        out: Any,
        *,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[True] = True,
    ) -> None: ...
    @overload
    def allgather(
        self,
        array: Any,
        out: Any,
        *,
        label: str | None = None,
        timeout: float | None = None,
        wait: Literal[False],
    ) -> Work: ...
    @overload
    def barrier(
        self, *, label: str | None = None, timeout: float | None = None, wait: Literal[True] = True
    ) -> None: ...
    @overload
    def barrier(
        self, *, label: str | None = None, timeout: float | None = None, wait: Literal[False]
    ) -> Work: ...

@final
class Table:
    def set(self, key: str, value: bytes, /) -> None: ...
    def append(self, key: str, value: bytes, /) -> None: ...
    def get(self, key: str, timeout: float, /) -> bytes: ...
    def add(self, key: str, amount: int, /) -> int: ...
    def compare_set(self, key: str, expected: bytes, desired: bytes, /) -> bytes: ...
    def contains(self, key: str, /) -> bool: ...
    def erase(self, key: str, /) -> bool: ...
    def size(self) -> int: ...

class _State(Protocol):
    def save_own(self) -> bytes: ...
    def load_own(self, saved: bytes, /) -> None: ...
    def lend(self) -> tuple[bytes, list[memoryview]]: ...
    def make_room(self, description: bytes, /) -> list[memoryview]: ...
    def adopt(self) -> None: ...

@final
class Loop:
    def begin(self, total: int, start: int) -> None: ...
    def next(self) -> bool: ...
    def commit(self) -> bool:
        """Raises if the vote failed for a reason other than a fault."""

    def leave(self) -> None: ...
    def index(self) -> int: ...
    def disturbed(self) -> bool: ...
    def stop(self) -> None: ...
    def abandon(self, replaceable: bool) -> None: ...

@final
class WatchedIterator(Generic[_T]):
    """Calls `dropped` at its end, with the exception that is passing through if there is one."""

    def __init__(self, iterator: Iterator[_T], dropped: Callable[..., None]) -> None: ...
    def __iter__(self) -> WatchedIterator[_T]: ...
    def __next__(self) -> _T: ...

@final
class Membership:
    @property
    def world(self) -> Group: ...
    @property
    def table(self) -> Table: ...
    def protect(self, state: _State, /) -> Loop: ...
    def report(self, failure: str) -> None:
        """Leaves the job as a failed rank, in a process that may go on running."""

    def leave(self, failure: str) -> None:
        """For the interpreter's exit. On return no other thread waits in native code."""

def join() -> Membership: ...
def replaced() -> bool: ...
def job_id() -> str: ...
def issue(
    group: Group,
    kind: Collective,
    array: Any,
    out: Any,
    op: str,
    root: int,
    label: str | None,
    timeout: float | None,
    replay: Replay,
    refusal: str,
    wait: bool,
) -> Work | None:
    """Any collective, with the options that only an adaptor of a framework needs."""

def hold_faults(group: Group, hold: bool, /) -> None:
    """While held, a call that a lost or late rank fails returns, with NaN or zeros as output."""

def settle(group: Group, /) -> None:
    """Delivers the outputs of the collectives that have ended, waited for or not."""

def fail_at_exit() -> None:
    """Makes the exit status 1, after the interpreter has shut down as usual."""
