"""What the protected loop asks of a framework. The answers here serve plain Python and NumPy."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from standfast import _native, _streams
from standfast._arrays import ArrayKind, BuiltinArrays, NumpyArrays
from standfast._batches import Batches
from standfast._bookmarks import batches_of
from standfast._checks import has_state
from standfast._errors import Error, InvalidArgument
from standfast._replicas import Replicas, Replicated

_MAIN_SET = "replicated"


@dataclasses.dataclass
class Share:
    """This rank's shard of one set."""

    name: str
    replicas: Replicas
    #: The ranks that hold it, this one included.
    peers: set[int]
    objects: dict[str, object] = dataclasses.field(default_factory=dict)
    #: The arrays, and words for other things, that saved state must have too.
    fitted: dict[str, object] = dataclasses.field(default_factory=dict)
    #: The objects that may change before a commit. Outside snapshot mode each step copies them.
    undone: list[str] = dataclasses.field(default_factory=list)
    #: The objects that nothing but the script keeps equal. Their holders compare them.
    compared: list[str] = dataclasses.field(default_factory=list)

    def add(self, name: str, value: object, undone: bool) -> None:
        self.objects[name] = value
        if undone:
            self.undone.append(name)


@dataclasses.dataclass
class Parts:
    """A job's state, sorted by how it is kept safe."""

    #: Different on each rank, and small.
    own: dict[str, object]
    shares: list[Share]
    #: What of `own` a rank that was absent takes from one that was not.
    caught_up: list[str] = dataclasses.field(default_factory=list)


class Framework:
    """`pieces` are the keywords of `protect`, and `main` is for those that declare nothing."""

    def __init__(
        self,
        pieces: Mapping[str, object],
        main: Replicas | None = None,
        rank: int = 0,
        size: int = 1,
    ) -> None:
        self.pieces = dict(pieces)
        self._main = main or Replicas()
        self.declared: dict[str, Replicas] = {}
        for name, piece in pieces.items():
            if isinstance(piece, Replicated):
                self.pieces[name], self.declared[name] = piece.value, piece.replicas
        self._seat = rank, size
        self.array_kinds: list[ArrayKind] = [NumpyArrays(), BuiltinArrays()]
        self.shard_windows()

    def shard_windows(self) -> None:
        """Declares each array that is in an open window to be this rank's alone."""
        for name, piece in self.pieces.items():
            if _native.in_window(piece):
                self.declared[name] = Replicas(count=1)

    def global_streams(self) -> dict[str, _streams.Stream]:
        return _streams.global_streams()

    def stream_of(self, value: object) -> _streams.Stream | None:
        return _streams.stream_of(value)

    def stateful(self, value: object) -> Any:
        """Something with `state_dict` and `load_state_dict` for the value, or None."""
        if has_state(value):
            return None if isinstance(value, type) else value
        return self.stream_of(value)

    def peers(self, name: str) -> set[int]:
        """The ranks that hold the same of a piece as this one does."""
        return self.declared.get(name, self._main).peers(*self._seat)

    def parts(self) -> Parts:
        main = Share(_MAIN_SET, self._main, self._main.peers(*self._seat))
        parts = Parts({**self.global_streams()}, [main])
        apart = {name: Share(name, each, self.peers(name)) for name, each in self.declared.items()}
        parts.shares += apart.values()
        for name, value in self.pieces.items():
            self.place(name, value, apart.get(name, main), parts.own)
        return parts

    def needs_snapshots(self, interludes: bool) -> bool:
        """Whether an update depends on communication after the commit, as far as the pieces tell.

        `interludes` says that the job has functions given to `after`, or may yet get some.
        """
        return False

    def place(self, name: str, value: object, share: Share, own: dict[str, object]) -> None:
        is_array = any(kind.owns(value) for kind in self.array_kinds)
        if self.stream_of(value) is not None:
            own[name] = value
            share.fitted[name] = "a generator"
        elif is_array or self.stateful(value) is not None:
            share.add(name, value, undone=True)
            share.fitted[name] = value if is_array else "an object"
            share.compared.append(name)
        else:
            raise InvalidArgument(
                f"cannot protect {name}: it is of type {type(value).__name__}. Pass an array, a "
                "tensor, a generator or an object with state_dict and load_state_dict, and put "
                "plain values in the dict state="
            )

    def batches(self, loader: Any) -> Batches:
        return batches_of(loader, self.global_streams(), self.array_kinds)

    def running(
        self, commit: Callable[[], None], snapshots: bool
    ) -> contextlib.AbstractContextManager[None]:
        """Lasts as long as the loop. `commit`, called before an update, raises on a veto."""
        return contextlib.nullcontext()

    def watching(self, report: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
        """Lasts as long as the loop. `report`, from any thread, is for a link fault."""
        return contextlib.nullcontext()

    def step_began(self, padding: bool) -> None:
        """Called before the script sees a step. With `padding`, its batch is not to count."""

    def interlude(self) -> contextlib.AbstractContextManager[None]:
        """Lasts as long as a function given to `after`, between `step_began` and `step_ended`.

        A fault raises in that function, at any depth.
        """
        return contextlib.nullcontext()

    def before_vote(self) -> None:
        """Waits for communication that the vote itself knows nothing of."""

    def after_vote(self) -> None:
        """Every collective of the step has ended by now."""

    def step_ended(self, committed: bool, finished: bool) -> None:
        """Called before any rollback. `finished` says that the block has run to its end."""

    def rolled_back(self) -> None:
        """Called on all ranks at the end of each repair, when the state has been restored."""

    def error_behind(self, exception: BaseException) -> Error | None:
        """The error of ours that the framework has turned into `exception`, if there is one."""
        return None
