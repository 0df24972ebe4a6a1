"""The c10d store and the rendezvous under `standfast run`, mpirun and srun.

The agent holds the store. With PyTorch's own rendezvous rank 0 would, and could not be replaced.
"""

import functools
import itertools
import multiprocessing
import os
import time
import urllib.parse
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from torch._C._distributed_c10d import Store
from torch.distributed.rendezvous import _rendezvous_handlers

from standfast import _process

_Meeting = Iterator[tuple[Store, int, int]]

_meetings = itertools.count()
# C++ holds only the base of a store, whose methods stop working once Python drops the object.
_stores: list[Store] = []


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)


class AgentStore(Store):
    timeout: timedelta  # A property of the base.

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._table = _process.membership().table
        self._prefix = prefix
        _stores.append(self)

    def clone(self) -> "AgentStore":
        twin = AgentStore(self._prefix)
        twin.set_timeout(self.timeout)
        return twin

    def set(self, key: str, value: str | bytes) -> None:
        self._table.set(self._prefix + key, _as_bytes(value))

    def append(self, key: str, value: str | bytes) -> None:
        self._table.append(self._prefix + key, _as_bytes(value))

    def get(self, key: str) -> bytes:
        return self._table.get(self._prefix + key, self.timeout.total_seconds())

    def add(self, key: str, value: int) -> int:
        return self._table.add(self._prefix + key, value)

    def compare_set(
        self, key: str, expected_value: str | bytes, desired_value: str | bytes
    ) -> bytes:
        expected, desired = _as_bytes(expected_value), _as_bytes(desired_value)
        return self._table.compare_set(self._prefix + key, expected, desired)

    def check(self, keys: list[str]) -> bool:
        return all(self._table.contains(self._prefix + key) for key in keys)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        deadline = time.monotonic() + (timeout or self.timeout).total_seconds()
        for key in keys:
            self._table.get(self._prefix + key, max(0.0, deadline - time.monotonic()))

    def delete_key(self, key: str) -> bool:
        return self._table.erase(self._prefix + key)

    def num_keys(self) -> int:
        return self._table.size()

    # The names that PyTorch's C++ looks for.
    deleteKey = delete_key  # noqa: N815
    getNumKeys = num_keys  # noqa: N815


def _meet(stock: Callable[..., _Meeting], url: str, **options: Any) -> _Meeting:
    """Waits for nobody, since a replacement comes here alone."""
    place = {"rank": os.environ["RANK"], "world_size": os.environ["WORLD_SIZE"]}
    asked = dict(urllib.parse.parse_qsl(urllib.parse.urlparse(url).query))
    is_child = multiprocessing.parent_process() is not None
    if is_child or any(asked.get(name, value) != value for name, value in place.items()):
        yield from stock(url, **options)  # Some other set of processes than the job's ranks.
        return
    yield from _meet_at_agent(options)


def _meet_unless_told_where(stock: Callable[..., _Meeting], url: str, **options: Any) -> _Meeting:
    """mpirun and srun name no master. A script that does so itself keeps PyTorch's rendezvous."""
    if "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ and _names_rank(url):
        return stock(url, **options)
    return _meet_at_agent(options)


def _names_rank(url: str) -> bool:
    asked = dict(urllib.parse.parse_qsl(urllib.parse.urlparse(url).query))
    return all(name in asked or name.upper() in os.environ for name in ("rank", "world_size"))


def _meet_at_agent(options: dict[str, Any]) -> _Meeting:
    world = _process.init()
    # A group that is destroyed and made again must not find its old keys.
    store = AgentStore(f"c10d/{next(_meetings)}/")
    if "timeout" in options:
        store.set_timeout(options["timeout"])
    yield store, world.rank, world.size


def register() -> None:
    if "STANDFAST_AGENT" in os.environ:
        for scheme in ("env", "tcp"):
            _rendezvous_handlers[scheme] = functools.partial(_meet, _rendezvous_handlers[scheme])
    elif any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID")):
        stock = _rendezvous_handlers["env"]
        _rendezvous_handlers["env"] = functools.partial(_meet_unless_told_where, stock)
