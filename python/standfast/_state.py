"""A job's state, as the native loop saves, sends and restores it."""

import array

from standfast import _native
from standfast._errors import Mismatch
from standfast._framework import Framework, Parts
from standfast._keeper import Keeper


class State:
    def __init__(self, parts: Parts, framework: Framework) -> None:
        self._parts = parts
        self._own = Keeper(parts.own, framework.array_kinds, framework.stateful)
        self._replicated = Keeper(parts.replicated, framework.array_kinds, framework.stateful)
        self._at_step_start = b""

    def validate(self) -> None:
        """Raises InvalidArgument now, and not in a repair, if something cannot be saved."""
        for keeper in (self._own, self._replicated):
            keeper.lend()
            keeper.release()

    def save_own(self) -> bytes:
        return self._own.save()

    def load_own(self, saved: bytes) -> None:
        self._replicated.release()  # This call ends a repair.
        self._own.load(saved)

    def lend(self) -> tuple[bytes, list[memoryview]]:
        return self._replicated.lend()

    def make_room(self, description: bytes) -> list[memoryview]:
        return self._replicated.make_room(description)

    def adopt(self) -> None:
        self._replicated.adopt()

    def mark(self) -> None:
        self._at_step_start = self._replicated.save(self._parts.undone)

    def undo(self) -> None:
        """Takes back a vetoed step's changes, which makes this rank a good copy again."""
        self._replicated.load(self._at_step_start)

    def compare(self, world: _native.Group) -> None:
        """Collective. A repair would overwrite state that is not the same everywhere, unnoticed."""
        names = self._parts.compared
        if not names or world.size == 1:
            return
        mine = array.array("I", map(self._replicated.checksum, names))
        gathered = mine * world.size
        world.allgather(mine, gathered, label="comparing replicated state")
        for column, name in enumerate(names):
            checksums = gathered[column :: len(names)]
            usual = max(checksums, key=checksums.count)
            if odd := [rank for rank, checksum in enumerate(checksums) if checksum != usual]:
                raise Mismatch(
                    f"{name} is protected as the same on all ranks, but rank {odd[0]}'s differs "
                    f"from rank {checksums.index(usual)}'s. Put per-rank values in the dict state=",
                    odd,
                )
