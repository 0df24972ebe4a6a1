"""Saves, sends and restores a set of named objects, in place."""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from standfast._arrays import ArrayKind
from standfast._codec import Codec
from standfast._errors import Error

_LENGTH_BYTES = 8
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Keeper:
    """Its regions stay valid until `release`, or until it is asked for others."""

    def __init__(
        self,
        objects: Mapping[str, object],
        kinds: Sequence[ArrayKind],
        stateful: Callable[[object], Any],
    ) -> None:
        self._objects = dict(objects)
        self._kinds = {kind.name: kind for kind in kinds}
        self._codec = Codec(objects, kinds, stateful)
        self._nodes: dict[str, Any] = {}
        self._held: list[tuple[ArrayKind, Any, Any]] = []  # Each array, and its dense form.

    def lend(self, names: Sequence[str] | None = None) -> tuple[bytes, list[memoryview]]:
        """A description, and the memory of the arrays that it lists."""
        arrays: list[Any] = []
        nodes = {
            name: self._codec.encode(name, self._objects[name], arrays)
            for name in (self._objects if names is None else names)
        }
        listed = [[kind.name, layout, home] for kind, _, layout, home in arrays]
        regions = self._hold([(kind, array) for kind, array, _, _ in arrays])
        return _to_json([nodes, listed]).encode(), regions

    def make_room(self, description: bytes) -> list[memoryview]:
        """Where the regions that came with `description` are to be written."""
        self._nodes, listed = json.loads(description)
        return self._hold(
            [
                (self._kinds[name], self._codec.array_for(self._kinds[name], layout, home))
                for name, layout, home in listed
            ]
        )

    def adopt(self) -> None:
        """Restores the objects, once the regions from `make_room` are filled."""
        for kind, array, dense in self._held:
            if dense is not array:
                kind.assign(array, dense)
        arrays = [array for _, array, _ in self._held]
        for name, value in self._objects.items():
            if name in self._nodes and self._codec.decode(self._nodes[name], arrays) is not value:
                raise Error(f"cannot restore {name}: it was saved with another type or shape")
        self.release()

    def _hold(self, arrays: list[tuple[ArrayKind, Any]]) -> list[memoryview]:
        self._held = [(kind, array, kind.dense(array)) for kind, array in arrays]
        return [kind.memory(dense) for kind, _, dense in self._held]

    def release(self) -> None:
        self._held = []

    def save(self, names: Sequence[str] | None = None) -> bytes:
        """A copy of the objects' state. Equal state gives equal bytes."""
        description, regions = self.lend(names)
        saved = b"".join(
            [len(description).to_bytes(_LENGTH_BYTES, "little"), description, *regions]
        )
        self.release()
        return saved

    def load(self, saved: bytes) -> None:
        offset = _LENGTH_BYTES + int.from_bytes(saved[:_LENGTH_BYTES], "little")
        for region in self.make_room(saved[_LENGTH_BYTES:offset]):
            if region.nbytes and not region.readonly:
                region[:] = memoryview(saved)[offset : offset + region.nbytes]
            offset += region.nbytes
        self.adopt()

    def checksum(self, name: str) -> int:
        description, regions = self.lend([name])
        checksum = zlib.crc32(description)
        for region in regions:
            checksum = zlib.crc32(region, checksum)
        self.release()
        return checksum
