"""Python values to JSON and a list of arrays, and back. Decoding runs no code that the data names.

A value is JSON's own if it is None, a bool, a number or a str, and else `[tag, home, content]`.
A *home* is the path at which an object lay when the codec was made. A value that still is that
object is restored into the object at the same path, here or in a replacement, so that the script's
other references to it stay right. Any other value is made anew.
"""

import collections
import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from standfast._arrays import ArrayKind
from standfast._errors import Error, InvalidArgument

_ATOMS = frozenset({type(None), bool, int, float, str})
MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
SEQUENCES = (list, tuple, collections.deque)
_SETS = (set, frozenset)
_FROZEN = (tuple, frozenset)
CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in MAPPINGS + SEQUENCES + _SETS}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, list, dict, set)}


@dataclasses.dataclass(slots=True)
class Found:
    """An array in a value. Its name is the keys that lead to it, joined by dots."""

    name: str
    kind: ArrayKind
    array: Any
    layout: list[Any]
    home: str | None


class _UnprotectableError(Exception):
    """Collects the path to the value on its way out."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


class Codec:
    """`stateful` gives an object that has a value's `state_dict` and `load_state_dict`, or None."""

    def __init__(
        self,
        root: Mapping[str, object],
        kinds: Sequence[ArrayKind],
        stateful: Callable[[object], Any],
    ) -> None:
        self._kinds = kinds
        self._stateful = stateful
        self._homes: dict[str, Any] = {}
        self._paths: dict[int, str] = {}
        self._array_paths: dict[Hashable, str] = {}
        # By root: each restored object, which keeps its identity in use, and the home it was given.
        self._heirs: dict[str, dict[Hashable, tuple[object, str | None]]] = {}
        self._root = ""  # That is being encoded.
        for name, value in root.items():
            self._find_homes(value, name)

    def kind_of(self, value: object) -> ArrayKind | None:
        for kind in self._kinds:
            if kind.owns(value):
                return kind
        return None

    def _find_homes(self, value: Any, path: str) -> None:
        if type(value) in _ATOMS or id(value) in self._paths:
            return
        self._homes[path] = value
        self._paths[id(value)] = path
        if type(value) in MAPPINGS:
            for key, item in value.items():
                self._find_homes(item, f"{path}[{key!r}]")
        elif type(value) in SEQUENCES:
            for index, item in enumerate(value):
                self._find_homes(item, f"{path}[{index}]")
        elif kind := self.kind_of(value):
            self._array_paths.setdefault(kind.address(value), path)
        elif (holder := self._stateful(value)) is not None:
            self._find_homes(holder.state_dict(), f"{path}.state_dict()")

    def _home_of(self, value: object, kind: ArrayKind | None = None) -> str | None:
        address = id(value) if kind is None else kind.address(value)
        if heir := self._heirs.get(self._root, {}).get(address):
            return heir[1]
        home = self._paths.get(id(value))
        if home is None and kind is not None:  # A state_dict gives new views of the same memory.
            path = self._array_paths.get(address)
            if path is not None and kind.address(self._homes[path]) == address:
                return path
        return home

    def inherit_homes(self, name: str, node: Any, value: object, arrays: Sequence[Found]) -> None:
        """Gives the parts of a restored value the homes that they were saved with.

        A `load_state_dict` may have copied them, and holders must still describe them alike.
        """
        self._root, self._heirs[name] = name, {}
        pending: list[tuple[Any, Any]] = [(node, value)]
        while pending:
            node, part = pending.pop()
            if type(node) is not list:
                continue
            tag, home, content = node
            if tag == "stateful" and (holder := self._stateful(part)) is not None:
                pending.append((content, holder.state_dict()))
            elif tag == "array" and arrays[content].kind.owns(part):
                self._inherit(part, arrays[content].kind, arrays[content].home)
            elif type(part) is CONTAINERS.get(tag):
                self._inherit(part, None, home)
                if isinstance(part, dict):
                    pending += [
                        (item, part.get(self.decode(key, arrays))) for key, item in content[0]
                    ]
                elif type(part) in SEQUENCES:
                    pending += zip(content[0], part, strict=False)

    def _inherit(self, value: object, kind: ArrayKind | None, home: str | None) -> None:
        if type(value) not in _FROZEN and self._home_of(value, kind) != home:
            address = id(value) if kind is None else kind.address(value)
            self._heirs[self._root][address] = value, home

    def encode(self, name: str, value: object, arrays: list[Found]) -> Any:
        """Appends the value's arrays to `arrays`."""
        self._root = name
        try:
            return self._encode(name, value, arrays)
        except _UnprotectableError as error:
            raise InvalidArgument(
                f"cannot protect {name}{error.path}: it {error.problem}"
            ) from None

    def _encode(self, name: str, value: Any, arrays: list[Found]) -> Any:
        cls = type(value)
        if cls in _ATOMS:
            return value
        if cls is bytes:
            return ["bytes", None, value.hex()]
        if CONTAINERS.get(cls.__name__) is cls:
            home = None if cls in _FROZEN else self._home_of(value)
            return [cls.__name__, home, self._encode_container(name, value, home, arrays)]
        if kind := self.kind_of(value):
            try:
                layout = kind.layout(value)
            except TypeError as error:
                raise _UnprotectableError(str(error)) from None
            arrays.append(Found(name, kind, value, layout, self._home_of(value, kind)))
            return ["array", None, len(arrays) - 1]
        if cls is complex:
            return ["complex", None, [value.real, value.imag]]
        if cls.__module__ == "numpy" and hasattr(value, "dtype"):
            return ["scalar", None, self._encode(name, value.__array__(), arrays)]
        home = self._paths.get(id(value))
        if home is not None and (holder := self._stateful(value)) is not None:
            return ["stateful", home, self._encode(name, holder.state_dict(), arrays)]
        if home is not None and callable(value):
            return ["code", home, None]
        raise _UnprotectableError(
            f"is of type {cls.__name__}. Use plain values, containers and arrays, or an object "
            "with state_dict and load_state_dict that is there before the loop begins"
        )

    def _encode_container(
        self, name: str, value: Any, home: str | None, arrays: list[Found]
    ) -> list[Any]:
        """The items, then what else is needed to make such a container."""
        is_mapping = isinstance(value, dict)
        items = []
        for key, item in value.items() if is_mapping else enumerate(value):
            try:
                node = item if type(item) in _ATOMS else self._encode(f"{name}.{key}", item, arrays)
                items.append([self._encode(name, key, arrays), node] if is_mapping else node)
            except _UnprotectableError as error:
                error.path = f"[{key!r}]{error.path}"
                raise
        if type(value) in _SETS:
            items.sort(key=repr)
        if type(value) is collections.defaultdict and home is None:
            if value.default_factory not in _FACTORIES.values():
                raise _UnprotectableError("is a defaultdict whose factory cannot be saved")
            return [items, getattr(value.default_factory, "__name__", None)]
        return [items, getattr(value, "maxlen", None)]

    def array_at(self, home: str | None) -> Any:
        return None if home is None else self._homes.get(home)

    def decode(self, node: Any, arrays: Sequence[Found]) -> Any:
        """`arrays` hold their saved contents already."""
        if type(node) is not list:
            return node
        tag, home, content = node
        if tag in CONTAINERS:
            return self._decode_container(CONTAINERS[tag], self._homes.get(home), content, arrays)
        if tag == "array":
            return arrays[content].array
        if tag == "bytes":
            return bytes.fromhex(content)
        if tag == "complex":
            return complex(*content)
        if tag == "scalar":
            return self.decode(content, arrays)[()]
        if home not in self._homes:
            raise Error(f"cannot restore {home}: this process's script has not made it")
        if tag == "stateful":
            self._stateful(self._homes[home]).load_state_dict(self.decode(content, arrays))
        return self._homes[home]

    def _decode_container(self, cls: Any, home: Any, content: Any, arrays: Sequence[Found]) -> Any:
        nodes, extra = content
        items: Any
        if cls in MAPPINGS:
            items = {self.decode(key, arrays): self.decode(item, arrays) for key, item in nodes}
        else:
            items = [self.decode(item, arrays) for item in nodes]
        if type(home) is cls and cls not in _FROZEN:
            home.clear()
            (home.extend if cls in SEQUENCES else home.update)(items)
            return home
        if cls is collections.defaultdict:
            return cls(_FACTORIES.get(extra), items)
        return cls(items, extra) if cls is collections.deque else cls(items)
