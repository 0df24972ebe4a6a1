"""A job's state, as the native loop saves, sends and restores it."""

import array
from collections.abc import Mapping

from standfast import _native
from standfast._bookmarks import BOOKMARK
from standfast._catch_up import catch_up
from standfast._course import SEEDS
from standfast._dissection import Dissection
from standfast._errors import Mismatch
from standfast._framework import Framework, Parts
from standfast._keeper import Keeper, Lent
from standfast._phases import returning_errors
from standfast._windows import refuse_as_replica

_PROGRESS = "the last step"
_MAY_BE_UNSEEDED = "?"  # A drill leaves such a piece out if clean runs begin with different ones.


class State:
    """Raises InvalidArgument now, and not in a repair, if something cannot be saved."""

    def __init__(self, parts: Parts, framework: Framework) -> None:
        kinds, stateful = framework.array_kinds, framework.stateful
        self._progress = {"index": -1}  # Tells how old this rank's own state is.
        self._caught_up = parts.caught_up
        self._own = Keeper({**parts.own, _PROGRESS: self._progress}, kinds, stateful)
        self._sets = [
            (share, Keeper(share.objects, kinds, stateful, share.fitted)) for share in parts.shares
        ]
        self._global = set(framework.global_streams())
        self._generators = self._global | {
            name for name, value in parts.own.items() if framework.stream_of(value) is not None
        }
        self._at_step_start: list[tuple[Keeper, bytes]] = []
        self._own.lend()
        self._own.release()
        for share, keeper in self._sets:
            _, arrays = keeper.lend()
            if len(share.peers) > 1:
                refuse_as_replica(arrays)
            keeper.release()

    def save_own(self) -> bytes:
        return self._own.save()

    @returning_errors
    def load_own(self, saved: bytes) -> None:
        self._own.load(saved)

    def sets(self) -> list[tuple[str, int, int, tuple[tuple[int, ...], ...]]]:
        return [
            (share.name, share.replicas.count, share.replicas.shift, share.replicas.holders)
            for share, _ in self._sets
        ]

    def lend(self, number: int) -> tuple[bytes, list[Lent]]:
        return self._sets[number][1].lend()

    @returning_errors
    def make_room(self, number: int, description: bytes) -> list[Lent]:
        return self._sets[number][1].make_room(description)

    @returning_errors
    def adopt(self, number: int) -> None:
        self._sets[number][1].adopt()

    def release(self) -> None:
        for _, keeper in self._sets:
            keeper.release()

    def pieces(self) -> list[tuple[str, bytes]]:
        """For a drill: all but the arrays that `lend` gives."""
        pieces = []
        for name, node, arrays in self._own.encode():
            if name in (_PROGRESS, BOOKMARK):
                continue
            own = Dissection(arrays, lent=False)
            cut = own.whole if name in self._generators else own.of
            # The loader's seeds follow from the global generators.
            mark = _MAY_BE_UNSEEDED if name in self._global or name == SEEDS else ""
            pieces += cut(mark + name, node)
        for _, keeper in self._sets:
            for name, node, arrays in keeper.encode():
                pieces += Dissection(arrays, lent=True).of(name, node)
        return pieces

    def note_step(self, index: int) -> None:
        self._progress["index"] = index

    def catch_up(self, world: _native.Group) -> None:
        """Collective, once all have loaded their own state."""
        if self._caught_up and world.size > 1:
            catch_up(world, self._own, [*self._caught_up, _PROGRESS], self._progress["index"])

    def mark(self) -> None:
        self._at_step_start = [(keeper, keeper.save(share.undone)) for share, keeper in self._sets]

    def undo(self) -> None:
        """Takes back what has changed since `mark`, which makes this rank a good copy again."""
        for keeper, saved in self._at_step_start:
            keeper.load(saved)

    def compare(self, world: _native.Group) -> None:
        """Collective. A repair would overwrite state that differs among its holders, unnoticed."""
        names = []
        mine = array.array("I")
        for share, keeper in self._sets:
            for name in share.compared if share.replicas.count != 1 else ():
                names.append(name)
                mine.extend([min(share.peers), keeper.checksum(name)])
        if not names or world.size == 1:
            return
        gathered = mine * world.size
        world.allgather(mine, gathered, label="comparing replicated state")
        for number, name in enumerate(names):
            shards: dict[int, dict[int, int]] = {}
            for place, rank in enumerate(world.world_ranks):
                at = place * len(mine) + 2 * number
                shards.setdefault(gathered[at], {})[rank] = gathered[at + 1]
            for checksums in shards.values():
                _require_equal(name, checksums)


def _require_equal(name: str, checksums: Mapping[int, int]) -> None:
    values = list(checksums.values())
    usual = max(checksums, key=lambda rank: values.count(checksums[rank]))
    if odd := [rank for rank, checksum in checksums.items() if checksum != checksums[usual]]:
        raise Mismatch(
            f"{name} is protected as the same on all its holders, but rank {odd[0]}'s differs "
            f"from rank {usual}'s. Put per-rank values in the dict state=, or in standfast.Sharded",
            odd,
        )
