"""Where the loop ends, and what a rank does in each step, however the job shrinks and grows."""

import dataclasses
import os
from typing import Any

from standfast import _native
from standfast._batches import Batches, Undealable
from standfast._errors import InvalidArgument

_FURTHEST = 2**63


@dataclasses.dataclass(frozen=True)
class Place:
    index: int
    position: int
    epoch: int
    last: bool
    padding: bool


class Course:
    """Position p stands for the batch that rank p % n of the full job has in its step p // n.

    It is made before the loop begins, when the world has all its n ranks.
    """

    def __init__(
        self, world: _native.Group, batches: Batches | None, total: int, positions: int | None
    ) -> None:
        self._world = world
        self._full = world.size
        self.batches = batches
        self.total = total
        #: Where the loop ends, unless it counts steps.
        self.positions = positions if batches is None else min(total * self._full, _FURTHEST)
        if (
            batches is not None
            and int(os.environ.get("STANDFAST_MIN_RANKS", self._full)) < self._full
        ):
            try:
                batches.require_dealable(self._full)
            except Undealable as problem:
                raise self._refusal("with --min-ranks the job may shrink", problem) from None

    @property
    def epoch_positions(self) -> int | None:
        return None if self.batches is None else self.batches.length * self._full

    def check_resumed(self) -> None:
        """A position means other samples with another number of batches."""
        if self.batches is not None and self.batches.saved_length != self.batches.length:
            raise InvalidArgument(
                f"the loader has {self.batches.length} batches, but had "
                f"{self.batches.saved_length} when the state was saved",
                self._world.world_ranks,
            )

    def place(self, index: int, position: int) -> Place:
        if self.positions is None:
            return Place(index, position, 0, index + 1 == self.total, False)
        length = self.epoch_positions or self.positions
        epoch = position // length
        last = position + self._world.size >= min((epoch + 1) * length, self.positions)
        return Place(index, position, epoch, last, position + self._world.rank >= self.positions)

    def batch(self, position: int) -> Any:
        """A rank for which none is left repeats the last."""
        assert self.batches is not None and self.positions is not None
        world = self._world
        if world.size == self._full and position % self._full == 0:
            return self.batches.fetch(position // self._full, self.total)
        mine = min(position + world.rank, self.positions - 1)
        try:
            return self.batches.deal(mine, world.size, self.positions, self._full)
        except Undealable as problem:
            raise self._refusal("the job has shrunk", problem) from None

    def _refusal(self, occasion: str, problem: Undealable) -> InvalidArgument:
        return InvalidArgument(
            f"{occasion}, and the loader's batches cannot be dealt among fewer ranks: {problem}. "
            "Without a loader, choose samples by step.position",
            self._world.world_ranks,
        )
