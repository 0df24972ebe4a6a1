"""The module that python/binding/ builds."""

import enum
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import (
    Any,
    Generic,
    Literal,
    Protocol,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    final,
    overload,
)

from typing_extensions import Unpack

from standfast._errors import Error

_T = TypeVar("_T")
_Operator: TypeAlias = str | Callable[[Any, Any], Any]
_Table: TypeAlias = Iterable[SupportsIndex]
# Of snapshots, checkpoints and verification.
_Intervals: TypeAlias = tuple[int | None, int | None, int | None]

ANY_TAG: int
INJECT_BYTES: int

class Collective(enum.Enum):
    barrier = 0
    broadcast = 1
    allgather = 2
    allreduce = 3
    reduce = 4
    gather = 7
    scatter = 8
    alltoall = 9
    reduce_scatter = 10
    allgatherv = 11
    gatherv = 12
    scatterv = 13
    alltoallv = 14
    reduce_scatterv = 15

class Replay(enum.Enum):
    restore = 0
    best_effort = 1
    verify = 2

@final
class Envelope:
    @property
    def source(self) -> int: ...
    @property
    def tag(self) -> int: ...
    @property
    def size(self) -> int: ...

@final
class Work:
    def test(self) -> bool: ...
    def wait(self) -> Envelope | Any:
        """None, unless it is a receive or an atomic."""

    def wait_for(self, seconds: float) -> bool: ...
    def cancel(self) -> bool: ...
    def __await__(self) -> Generator[Any, None, Envelope | Any]: ...

@final
class Counter:
    @property
    def value(self) -> int: ...
    @property
    def errors(self) -> int: ...
    def wait(self, threshold: SupportsIndex, timeout: float | None = None) -> None: ...
    def test(self, threshold: SupportsIndex) -> bool: ...
    async def reached(self, threshold: SupportsIndex, timeout: float | None = None) -> None: ...
    def add(self, amount: SupportsIndex = 1) -> None: ...
    def reset(self) -> None: ...

@final
class Persistent:
    def run(self) -> None: ...
    def start(self) -> Work: ...

class _Waiting(TypedDict, total=False):
    timeout: float | None
    wait: bool

class _Counted(_Waiting, total=False):
    counter: Counter | None

class _Injecting(TypedDict, total=False):
    immediate: SupportsIndex | None
    counter: Counter | None
    remote_counter: Counter | None
    timeout: float | None

class _Writing(_Injecting, total=False):
    wait: bool

class _Options(_Waiting, total=False):
    label: str | None

class _Parts(_Options, total=False):
    counts: _Table | None
    offsets: _Table | None

class Collectives(Generic[_T]):
    def barrier(self, **options: Unpack[_Options]) -> _T: ...
    def fan_in(self, root: SupportsIndex = 0, **options: Unpack[_Options]) -> _T: ...
    def fan_out(self, root: SupportsIndex = 0, **options: Unpack[_Options]) -> _T: ...
    def broadcast(self, array: Any, root: SupportsIndex = 0, **options: Unpack[_Options]) -> _T: ...
    def allreduce(
        self, array: Any, op: _Operator = "sum", *, out: Any = None, **options: Unpack[_Options]
    ) -> _T: ...
    def reduce(
        self,
        array: Any,
        op: _Operator = "sum",
        root: SupportsIndex = 0,
        *,
        out: Any = None,
        **options: Unpack[_Options],
    ) -> _T: ...
    def reduce_scatter(
        self, array: Any, out: Any, op: _Operator = "sum", **options: Unpack[_Options]
    ) -> _T: ...
    def reduce_scatterv(
        self, array: Any, out: Any, op: _Operator = "sum", **options: Unpack[_Parts]
    ) -> _T: ...
    def allgather(self, array: Any, out: Any, **options: Unpack[_Options]) -> _T: ...
    def allgatherv(self, array: Any, out: Any, **options: Unpack[_Parts]) -> _T: ...
    def gather(
        self, array: Any, out: Any = None, root: SupportsIndex = 0, **options: Unpack[_Options]
    ) -> _T: ...
    def gatherv(
        self, array: Any, out: Any = None, root: SupportsIndex = 0, **options: Unpack[_Parts]
    ) -> _T: ...
    def scatter(
        self, array: Any, out: Any, root: SupportsIndex = 0, **options: Unpack[_Options]
    ) -> _T: ...
    def scatterv(
        self, array: Any, out: Any, root: SupportsIndex = 0, **options: Unpack[_Parts]
    ) -> _T: ...
    def alltoall(self, array: Any, out: Any = None, **options: Unpack[_Options]) -> _T: ...
    def alltoallv(
        self,
        array: Any,
        out: Any = None,
        *,
        out_counts: _Table | None = None,
        out_offsets: _Table | None = None,
        **options: Unpack[_Parts],
    ) -> _T: ...

@final
class Group(Collectives[Work | Any]):
    """A collective or a send returns None, or a Work with `wait=False`."""

    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def world_ranks(self) -> list[int]: ...
    @property
    def persistent(self) -> Collectives[Persistent]: ...
    def subgroup(self, ranks: Iterable[SupportsIndex], name: str | None = None) -> Group: ...
    def split(
        self,
        color: SupportsIndex | None,
        key: SupportsIndex = 0,
        *,
        label: str | None = None,
        timeout: float | None = None,
    ) -> Group | None: ...
    def agree(
        self, flags: SupportsIndex, *, label: str | None = None, timeout: float | None = None
    ) -> int: ...
    def shrink(self) -> Group: ...
    def context(self) -> Group: ...
    def endpoint(self, *, local: Counter | None = None, remote: Counter | None = None) -> Group: ...
    def when(self, counter: Counter, threshold: SupportsIndex) -> Group: ...
    def on_failure(self, handler: Callable[[Error], object] | None) -> None: ...
    def window(
        self,
        array: Any,
        counter: Counter | None = None,
        *,
        label: str | None = None,
        timeout: float | None = None,
    ) -> Window: ...
    def abort(self, reason: str = "") -> None: ...
    def send(
        self, array: Any, to: SupportsIndex, tag: SupportsIndex = 0, **options: Unpack[_Counted]
    ) -> Work | Any: ...
    def inject(
        self,
        array: Any,
        to: SupportsIndex,
        tag: SupportsIndex = 0,
        *,
        counter: Counter | None = None,
    ) -> None: ...
    @overload
    def recv(
        self,
        array: Any,
        source: SupportsIndex | None = None,
        tag: SupportsIndex = 0,
        *,
        ignore: SupportsIndex = 0,
        counter: Counter | None = None,
        timeout: float | None = None,
        wait: Literal[True] = True,
    ) -> Envelope: ...
    @overload
    def recv(
        self,
        array: Any,
        source: SupportsIndex | None = None,
        tag: SupportsIndex = 0,
        *,
        ignore: SupportsIndex = 0,
        counter: Counter | None = None,
        timeout: float | None = None,
        wait: Literal[False],
    ) -> Work: ...
    def probe(
        self,
        source: SupportsIndex | None = None,
        tag: SupportsIndex = 0,
        *,
        ignore: SupportsIndex = 0,
        **options: Unpack[_Waiting],
    ) -> Envelope | Any:
        """With `wait=False` it is None if nothing has come."""

@final
class Notice:
    @property
    def source(self) -> int: ...
    @property
    def immediate(self) -> int: ...

@final
class Window:
    """An operation returns None or the old value, or a Work with `wait=False`."""

    @property
    def array(self) -> Any: ...
    def size(self, rank: SupportsIndex | None = None) -> int: ...
    def put(
        self, array: Any, to: SupportsIndex, offset: SupportsIndex = 0, **options: Unpack[_Writing]
    ) -> Work | Any: ...
    def inject(
        self,
        array: Any,
        to: SupportsIndex,
        offset: SupportsIndex = 0,
        **options: Unpack[_Injecting],
    ) -> None: ...
    def accumulate(
        self,
        array: Any,
        to: SupportsIndex,
        offset: SupportsIndex = 0,
        op: str = "sum",
        **options: Unpack[_Writing],
    ) -> Work | Any: ...
    def get(
        self,
        array: Any,
        source: SupportsIndex,
        offset: SupportsIndex = 0,
        **options: Unpack[_Counted],
    ) -> Work | Any: ...
    def fetch_add(
        self,
        value: Any,
        rank: SupportsIndex,
        offset: SupportsIndex = 0,
        **options: Unpack[_Counted],
    ) -> Any: ...
    def compare_swap(
        self,
        expected: Any,
        desired: Any,
        rank: SupportsIndex,
        offset: SupportsIndex = 0,
        **options: Unpack[_Counted],
    ) -> Any: ...
    def flush(
        self, rank: SupportsIndex | None = None, **options: Unpack[_Waiting]
    ) -> Work | Any: ...
    def notice(self, **options: Unpack[_Waiting]) -> Notice | Any:
        """With `wait=False` it is None if nothing has come."""

    async def next_notice(self, *, timeout: float | None = None) -> Notice: ...
    def through(self, endpoint: Group) -> Window: ...
    def endpoint(
        self, *, local: Counter | None = None, remote: Counter | None = None
    ) -> Window: ...
    def when(self, counter: Counter, threshold: SupportsIndex) -> Window: ...
    def close(self, *, label: str | None = None, timeout: float | None = None) -> None: ...
    def withdraw(self) -> None: ...
    def __enter__(self) -> Window: ...
    def __exit__(self, kind: object, exception: object, traceback: object) -> None: ...

@final
class Wakeup:
    def fileno(self) -> int: ...
    @overload
    def watch(self, what: Work | Window) -> None: ...
    @overload
    def watch(self, what: Counter, threshold: SupportsIndex) -> None: ...
    def ring(self) -> None: ...
    def clear(self) -> None: ...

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

_Who = tuple[int | None, int | None]

@final
class PendingFence:
    def test(self) -> bool: ...
    def wait(self) -> None: ...

@final
class PendingGet:
    def test(self) -> bool: ...
    def wait(self) -> tuple[int, str, bytes]:
        """The value's form, the name of its type, and its bytes."""

@final
class Store:
    """A rank is a namespace, or None for the world, and a rank in it, or None for all."""

    def put(self, key: str, form: int, type: str, data: bytes, scope: int, /) -> None: ...
    def commit(self) -> None: ...
    def fence(self, ranks: list[_Who], collect: bool, timeout: float | None, /) -> PendingFence: ...
    def get(self, owner: _Who, key: str, timeout: float | None, /) -> PendingGet: ...
    def extent(self, space: int | None, /) -> tuple[list[int], list[int], int, int]: ...
    def locate(self, who: _Who, /) -> tuple[int, int, int, int, int, str]: ...

_Array: TypeAlias = tuple[str, str, list[int], memoryview]

class _State(Protocol):
    """As standfast::State, whose errors it returns."""

    def save_own(self) -> bytes: ...
    def load_own(self, saved: bytes, /) -> Error | None: ...
    def sets(self) -> Sequence[tuple[str, int, int, Sequence[Sequence[int]]]]: ...
    def lend(self, number: int, /) -> tuple[bytes, Sequence[_Array]]: ...
    def make_room(self, number: int, description: bytes, /) -> Error | Sequence[_Array]: ...
    def adopt(self, number: int, /) -> Error | None: ...
    def release(self) -> None: ...
    def pieces(self) -> Sequence[tuple[str, bytes]]: ...

@final
class Loop:
    def check(self) -> None:
        """Raises if the state cannot be protected."""

    def intervals(self) -> _Intervals: ...
    def begin(
        self, total: int, start: int, positions: int | None, interludes: Sequence[tuple[int, int]]
    ) -> None: ...
    def next(self) -> bool: ...
    def commit(self) -> bool:
        """Raises if the vote failed for a reason other than a fault."""

    def leave(self) -> None: ...
    def index(self) -> int: ...
    def interlude(self) -> int | None: ...
    def position(self) -> int: ...
    def disturbed(self) -> bool: ...
    def hold_faults(self, hold: bool, /) -> None:
        """While held, a call that a fault fails in a disturbed step returns, with NaN or zeros."""

    def stop(self) -> None: ...
    def report(self, kind: str, text: str, back_to: int | None, /) -> None: ...
    def restart(self) -> None: ...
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
    def store(self) -> Store: ...
    @property
    def table(self) -> Table: ...
    def protect(
        self, state: _State, intervals: _Intervals, phases: dict[str, Callable[..., object]], /
    ) -> Loop: ...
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
    counts: _Table | None,
    out_counts: _Table | None,
    label: str | None,
    timeout: float | None,
    replay: Replay,
    refusal: str,
    wait: bool,
) -> Work | None:
    """Any collective, with the options that only an adaptor of a framework needs."""

def settle() -> None:
    """Delivers the outputs of the works that have ended, waited for or not."""

def in_window(array: object) -> bool:
    """Whether it is an open window's array, or an array that shares memory with one."""

def exit_without_job() -> None:
    """For the exit of a process that never joined. On return no thread waits for a counter."""

def heed_only_parent() -> None:
    """In a rank's child: SIGTERM and SIGUSR1 end it only if they come from its parent."""

def fail_at_exit() -> None:
    """Makes the exit status 1, after the interpreter has shut down as usual."""
