"""Cuts an encoded value into the pieces that a drill compares, named as the script knows them."""

import json
from collections.abc import Sequence
from typing import Any

from standfast._codec import CONTAINERS, MAPPINGS, SEQUENCES, Found

_Pieces = list[tuple[str, bytes]]


class Dissection:
    """Of nodes that refer to `arrays`. If those are `lent`, the loop reads them by itself."""

    def __init__(self, arrays: Sequence[Found], lent: bool) -> None:
        self._arrays = arrays
        self._lent = lent

    def of(self, name: str, node: Any, dotted: bool = False) -> _Pieces:
        """The keys of a `state_dict` follow dots, as in a checkpoint, and others are subscripts."""
        if type(node) is not list:
            return self.whole(name, node)
        tag, _, content = node
        if tag == "stateful":
            return self.of(name, content, dotted=True)
        if tag == "array" and self._lent:
            return []
        items = []
        if CONTAINERS.get(tag) in MAPPINGS:
            items = [(self._plain(key), item) for key, item in content[0]]
        elif CONTAINERS.get(tag) in SEQUENCES and any(type(item) is list for item in content[0]):
            items = list(enumerate(content[0]))
        if not items:
            return self.whole(name, node)
        return [
            piece
            for key, item in items
            for piece in self.of(f"{name}.{key}" if dotted else f"{name}[{key!r}]", item, dotted)
        ]

    def whole(self, name: str, node: Any) -> _Pieces:
        memory: list[bytes] = []
        outline = json.dumps(self._plain(node, memory)).encode()
        return [(name.encode(errors="backslashreplace").decode(), b"".join([outline, *memory]))]

    def _plain(self, node: Any, memory: list[bytes] | None = None) -> Any:
        """The node without its homes, which tell where a value lies and not what it is."""
        if type(node) is not list:
            return node
        tag, _, content = node
        if tag == "array":
            found = self._arrays[content]
            if memory is None:  # In a key, such as a NumPy integer.
                return found.array.tolist()
            dense = found.kind.dense(found.array)
            memory.append(bytes(found.kind.memory(dense)))
            return found.kind.label(found.layout)
        if tag in ("stateful", "scalar"):
            return self._plain(content, memory)
        if tag not in CONTAINERS:
            return tag, content
        items = content[0]
        if CONTAINERS.get(tag) in MAPPINGS:
            items = [part for pair in items for part in pair]
        plain = tuple(self._plain(item, memory) for item in items)
        return plain if tag == "tuple" else (tag, plain)
