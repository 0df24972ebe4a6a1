"""A c10d store that the agent holds, and so outlives any rank."""

import time
from datetime import timedelta

from torch._C._distributed_c10d import Store

from standfast import _process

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
