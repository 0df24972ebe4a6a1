"""What the protected loop asks of a framework. The answers here serve plain Python and NumPy."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from standfast import _streams
from standfast._arrays import ArrayKind, BuiltinArrays, NumpyArrays
from standfast._batches import Batches
from standfast._errors import Error, InvalidArgument


class Parts:
    """A job's state, sorted by how it is kept safe."""

    def __init__(self) -> None:
        #: Different on each rank, and small.
        self.own: dict[str, object] = {}
        #: The same on all ranks.
        self.replicated: dict[str, object] = {}
        #: The replicated parts that may change before a commit. Each step starts by copying them.
        self.undone: list[str] = []
        #: The replicated parts that nothing but the script keeps equal. Ranks compare them.
        self.compared: list[str] = []


class Framework:
    """`pieces` are the keywords of `protect`."""

    def __init__(self, pieces: Mapping[str, object]) -> None:
        self.pieces = pieces
        self.array_kinds: list[ArrayKind] = [NumpyArrays(), BuiltinArrays()]

    def global_streams(self) -> dict[str, _streams.Stream]:
        return _streams.global_streams()

    def stream_of(self, value: object) -> _streams.Stream | None:
        return _streams.stream_of(value)

    def stateful(self, value: object) -> Any:
        """Something with `state_dict` and `load_state_dict` for the value, or None."""
        if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
            return None if isinstance(value, type) else value
        return self.stream_of(value)

    def parts(self) -> Parts:
        parts = Parts()
        parts.own.update(self.global_streams())
        for name, value in self.pieces.items():
            self.place(name, value, parts)
        return parts

    def place(self, name: str, value: object, parts: Parts) -> None:
        if self.stream_of(value) is not None:
            parts.own[name] = value
        elif self.stateful(value) is not None or any(k.owns(value) for k in self.array_kinds):
            parts.replicated[name] = value
            parts.undone.append(name)
            parts.compared.append(name)
        else:
            raise InvalidArgument(
                f"cannot protect {name}: it is of type {type(value).__name__}. Pass an array, a "
                "tensor, a generator or an object with state_dict and load_state_dict, and put "
                "plain values in the dict state="
            )

    def batches(self, loader: Any) -> Batches:
        return Batches(loader, self.global_streams())

    def running(self, commit: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        """Lasts as long as the loop. `commit`, called before an update, raises on a veto."""
        return contextlib.nullcontext()

    def step_began(self) -> None:
        """Called before the script sees a step."""

    def step_ended(self, committed: bool) -> None:
        """Called after the script is done with a step, and before any rollback."""

    def error_behind(self, exception: BaseException) -> Error | None:
        """The error of ours that the framework has turned into `exception`, if there is one."""
        return None
