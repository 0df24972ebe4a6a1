"""The key-value exchange: each rank publishes under its own name, and any rank reads."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, SupportsIndex, TypeVar, overload

from standfast import _values
from standfast._errors import InvalidArgument
from standfast._process import membership

_T = TypeVar("_T")

#: A world rank, or a namespace and a rank within it. `(namespace, None)` is all of its ranks.
Who = SupportsIndex | tuple[SupportsIndex, SupportsIndex | None]

_SCOPES = ("global", "local", "remote")  # standfast::KeyScope.


@dataclasses.dataclass(frozen=True)
class Extent:
    """The job keys of the whole job, or of one namespace. Ranks are world ranks."""

    ranks: list[int]
    local_peers: list[int]
    hosts: int
    namespaces: int

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def local_size(self) -> int:
        return len(self.local_peers)


@dataclasses.dataclass(frozen=True)
class Location:
    """The job keys of one rank. `host_index` tells apart hosts that have one name."""

    rank: int
    namespace: int
    namespace_rank: int
    local_rank: int
    host_index: int
    host: str


class Pending(Generic[_T]):
    """A fence or a get in flight."""

    def __init__(self, test: Callable[[], bool], wait: Callable[[], _T]) -> None:
        self._test, self._wait = test, wait

    def test(self) -> bool:
        """Whether `wait` would return or raise at once."""
        return self._test()

    def wait(self) -> _T:
        return self._wait()


class Store:
    """Any thread may call. A timeout of None is the job's."""

    def __init__(self) -> None:
        self._native = membership().store

    def put(self, key: str, value: Any, scope: str = "global") -> None:
        """Only this rank sees the value until the next commit."""
        if scope not in _SCOPES:
            raise InvalidArgument(f"scope must be one of {', '.join(_SCOPES)}, not {scope!r}")
        self._native.put(_key(key), *_values.pack(value), _SCOPES.index(scope))

    def commit(self) -> None:
        """Publishes all that was put, at once. On return it outlives this process."""
        self._native.commit()

    @overload
    def fence(
        self,
        ranks: Iterable[Who] | None = None,
        collect: bool = False,
        timeout: float | None = None,
        *,
        wait: Literal[True] = True,
    ) -> None: ...
    @overload
    def fence(
        self,
        ranks: Iterable[Who] | None = None,
        collect: bool = False,
        timeout: float | None = None,
        *,
        wait: Literal[False],
    ) -> Pending[None]: ...
    def fence(
        self,
        ranks: Iterable[Who] | None = None,
        collect: bool = False,
        timeout: float | None = None,
        *,
        wait: bool = True,
    ) -> Pending[None] | None:
        """Waits for `ranks`, by default the whole job. After it, gets see all that they committed.

        With `collect` their values are brought to this host now, and otherwise by each get.
        """
        fence = self._native.fence(_members(ranks), bool(collect), timeout)
        pending = Pending(fence.test, fence.wait)
        return pending.wait() if wait else pending

    def get(self, rank: Who, key: str, timeout: float | None = None, *, wait: bool = True) -> Any:
        """Waits for `rank` to commit the key. With `wait=False` it returns a `Pending`."""
        get = self._native.get(_who(rank), _key(key), timeout)
        pending = Pending(get.test, lambda: _values.unpack(get.wait()))
        return pending.wait() if wait else pending

    def extent(self, namespace: SupportsIndex | None = None) -> Extent:
        """The job keys of a namespace, or of the whole job."""
        return Extent(*self._native.extent(None if namespace is None else _number(namespace)))

    def locate(self, rank: Who) -> Location:
        return Location(*self._native.locate(_who(rank)))

    def host(self, rank: Who) -> str:
        return self.locate(rank).host

    @property
    def size(self) -> int:
        return self.extent().size

    @property
    def local_size(self) -> int:
        return self.extent().local_size

    @property
    def local_peers(self) -> list[int]:
        """The ranks of this host, this one included."""
        return self.extent().local_peers


@functools.cache
def store() -> Store:
    """The job's store. It joins the job if `init` has not."""
    return Store()


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise InvalidArgument(f"a key must be a str, not {type(key).__name__}")
    try:
        key.encode()
    except UnicodeError as error:
        raise InvalidArgument(f"the key is not valid text: {error}") from None
    return key


def _number(number: Any) -> int:
    if not isinstance(number, SupportsIndex) or not -(2**31) <= operator.index(number) < 2**31:
        raise InvalidArgument(f"{number!r} is not the number of a rank or a namespace")
    return operator.index(number)


def _who(who: Who) -> tuple[int | None, int | None]:
    if isinstance(who, tuple) and len(who) == 2:
        return _number(who[0]), None if who[1] is None else _number(who[1])
    return None, _number(who)


def _members(ranks: Iterable[Who] | None) -> list[tuple[int | None, int | None]]:
    if ranks is None:
        return []
    if not isinstance(ranks, Iterable) or not (members := [_who(who) for who in ranks]):
        raise InvalidArgument(f"ranks must be None or list the fence's members, not {ranks!r}")
    return members
