"""Brings the per-rank state of a rank that was absent up to date, as far as others depend on it."""

import array
from collections.abc import Sequence

from standfast import _native
from standfast._keeper import Keeper

_LABEL = "catching up"


def catch_up(world: _native.Group, own: Keeper, names: Sequence[str], index: int) -> None:
    """Collective. A rank whose own state is from before another's `index` takes its `names`.

    DDP would otherwise broadcast a returning rank 0's old buffers over everyone's.
    """
    mine = array.array("q", [index])
    indices = mine * world.size
    world.allgather(mine, indices, label=_LABEL)
    if min(indices) == max(indices):
        return
    root = indices.index(max(indices))
    saved = bytearray(own.save(names) if world.rank == root else b"")
    size = array.array("q", [len(saved)])
    world.broadcast(size, root, label=_LABEL)
    saved = saved or bytearray(size[0])
    world.broadcast(saved, root, label=_LABEL)
    if index < indices[root]:
        own.load(bytes(saved))
