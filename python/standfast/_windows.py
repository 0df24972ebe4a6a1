"""What windows and counters mean for protected state."""

from collections.abc import Iterable, Mapping

from standfast import _native
from standfast._errors import InvalidArgument
from standfast._keeper import Lent
from standfast._replicas import Replicated, Sharded


def as_state(pieces: Mapping[str, object]) -> dict[str, object]:
    """The keywords of `protect`, with windows as shards. The loop keeps every counter by itself."""
    kept: dict[str, object] = {}
    for name, piece in pieces.items():
        value = piece.value if isinstance(piece, Replicated) else piece
        if isinstance(value, _native.Window):
            if value.array is None:
                raise InvalidArgument(f"cannot protect {name}: the window is closed")
            kept[name] = Sharded(value.array)
        elif not isinstance(value, _native.Counter):
            kept[name] = piece
    return kept


def refuse_as_replica(arrays: Iterable[Lent]) -> None:
    """Other ranks write to a window at any time, so no holder could vouch for another's copy."""
    for array in arrays:
        if _native.in_window(array.memory):
            raise InvalidArgument(
                f"cannot protect {array.name} as the same on several ranks: it is in an open "
                "window. Pass what holds it in standfast.Sharded"
            )
