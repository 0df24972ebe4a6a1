"""Saves, sends and restores a set of named objects, in place.

What it writes is stored in checkpoints: docs/python.md has the format.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from standfast._arrays import ArrayKind
from standfast._codec import Codec, Found
from standfast._errors import Error, InvalidArgument

_LENGTH_BYTES = 8
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Lent(NamedTuple):
    """As standfast::Array. A `type` that the library does not know counts as raw bytes."""

    name: str
    type: str
    shape: list[int]
    memory: memoryview


class Keeper:
    """The arrays that it gives stay valid until `release`.

    `fitted` names what saved state must have to fit: an array with the same type and shape, or
    the same word. A class that sets `_has_flat_state` says that its state, unless that is a dict,
    has nothing in it that can change in place. Most of what each step saves is of that sort.
    """

    def __init__(
        self,
        objects: Mapping[str, object],
        kinds: Sequence[ArrayKind],
        stateful: Callable[[object], Any],
        fitted: Mapping[str, object] | None = None,
    ) -> None:
        self._objects = dict(objects)
        self._kinds = {kind.name: kind for kind in kinds}
        self._codec = Codec(objects, kinds, stateful)
        self._forms = {name: self._form_of(name, each) for name, each in (fitted or {}).items()}
        self._nodes: dict[str, Any] = {}
        self._texts: dict[str, tuple[object, str]] = {}
        self._incoming: list[tuple[Found, Any]] = []  # Each array, and its dense form.
        self._held: list[Any] = []

    def _form_of(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value
        found: list[Found] = []
        self._codec.encode(name, value, found)
        return _form(found[0].kind, found[0].layout)

    def lend(self, names: Sequence[str] | None = None) -> tuple[bytes, list[Lent]]:
        """A description, and the arrays that it lists. With `names`, of those objects alone."""
        arrays: list[Found] = []
        values = [
            self._text_of(name, arrays) for name in (self._objects if names is None else names)
        ]
        taken: set[str] = set()
        for number, each in enumerate(arrays):
            if each.name in taken:  # Keys such as 1 and "1".
                each.name += f"#{number}"
            taken.add(each.name)
        others = {
            "arrays": [[each.name, each.kind.name, each.layout, each.home] for each in arrays],
            **({"forms": self._forms} if names is None else {}),
        }
        description = f'{{"values":{{{",".join(values)}}},{_to_json(others)[1:]}'
        return description.encode(), [self._hold(each)[1] for each in arrays]

    def _text_of(self, name: str, arrays: list[Found]) -> str:
        """The object's entry in a description. That of a flat one is kept until it changes."""
        value: Any = self._objects[name]
        state = value.state_dict() if getattr(type(value), "_has_flat_state", False) else None
        if type(state) not in (bytes, int, tuple):
            return _to_json({name: self._codec.encode(name, value, arrays)})[1:-1]
        if name not in self._texts or self._texts[name][0] != state:
            self._texts[name] = state, _to_json({name: self._codec.encode(name, value, [])})[1:-1]
        return self._texts[name][1]

    def make_room(self, description: bytes) -> list[Lent]:
        """Where the arrays that came with `description` are to be written, if they fit."""
        saved = json.loads(description)
        if "forms" in saved:
            _require_fit(self._forms, saved["forms"])
        self._nodes, self._incoming = saved["values"], []
        rooms = []
        for name, kind_name, layout, home in saved["arrays"]:
            if (kind := self._kinds.get(kind_name)) is None:
                raise InvalidArgument(f"{name} was saved by {kind_name}, which is not imported")
            array = self._codec.array_at(home)
            form = _form(kind, kind.layout(array)) if kind.owns(array) else None
            if form != _form(kind, layout):
                if form and self._forms and "forms" in saved and not kind.resizable:
                    _require_fit({name: form}, {name: _form(kind, layout)})
                array = kind.allocate(layout)
            found = Found(name, kind, array, layout, home)
            dense, room = self._hold(found)
            self._incoming.append((found, dense))
            rooms.append(room)
        return rooms

    def adopt(self) -> None:
        """Restores the objects, once the arrays from `make_room` are filled."""
        incoming, self._incoming = self._incoming, []
        for found, dense in incoming:
            if dense is not found.array:
                found.kind.assign(found.array, dense)
        arrays = [found for found, _ in incoming]
        for name, value in self._objects.items():
            if name in self._nodes:
                if self._codec.decode(self._nodes[name], arrays) is not value:
                    raise Error(f"cannot restore {name}: it was saved with another type or shape")
                self._codec.inherit_homes(name, self._nodes[name], value, arrays)

    def _hold(self, found: Found) -> tuple[Any, Lent]:
        dense = found.kind.dense(found.array)
        self._held.append(dense)
        name = found.name.encode(errors="backslashreplace").decode()
        return dense, Lent(name, *found.kind.label(found.layout), found.kind.memory(dense))

    def release(self) -> None:
        self._incoming, self._held = [], []

    def save(self, names: Sequence[str] | None = None) -> bytes:
        """A copy of the objects' state. Equal state gives equal bytes."""
        description, arrays = self.lend(names)
        length = len(description).to_bytes(_LENGTH_BYTES, "little")
        saved = b"".join([length, description, *(each.memory for each in arrays)])
        self.release()
        return saved

    def load(self, saved: bytes) -> None:
        offset = _LENGTH_BYTES + int.from_bytes(saved[:_LENGTH_BYTES], "little")
        for *_, memory in self.make_room(saved[_LENGTH_BYTES:offset]):
            if memory.nbytes and not memory.readonly:
                memory[:] = memoryview(saved)[offset : offset + memory.nbytes]
            offset += memory.nbytes
        self.adopt()
        self.release()

    def encode(self) -> Iterator[tuple[str, Any, list[Found]]]:
        """Each object's name, its node, and the arrays that the node refers to."""
        for name, value in self._objects.items():
            arrays: list[Found] = []
            yield name, self._codec.encode(name, value, arrays), arrays

    def checksum(self, name: str) -> int:
        description, arrays = self.lend([name])
        checksum = zlib.crc32(description)
        for each in arrays:
            checksum = zlib.crc32(each.memory, checksum)
        self.release()
        return checksum


def _form(kind: ArrayKind, layout: list[Any]) -> str:
    type_name, shape = kind.label(layout)
    return f"{type_name}{shape}"


def _require_fit(here: Mapping[str, str], saved: Mapping[str, str]) -> None:
    for name in {**here, **saved}:
        if name not in saved:
            raise InvalidArgument(f"{name} is protected here, but was not saved")
        if name not in here:
            raise InvalidArgument(f"{name} was saved, but is not protected here")
        if here[name] != saved[name]:
            raise InvalidArgument(f"{name} is {here[name]} here, but was saved as {saved[name]}")
