"""Declarations of which ranks hold the same state. The native loop checks that they add up."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from standfast._checks import whole
from standfast._errors import InvalidArgument


@dataclasses.dataclass(frozen=True)
class Replicas:
    """As standfast::Replicas, less the name."""

    count: int = 0
    shift: int = 0
    holders: tuple[tuple[int, ...], ...] = ()

    def peers(self, rank: int, size: int) -> set[int]:
        """The holders of the shard that `rank` holds."""
        if self.holders:
            return {peer for shard in self.holders if rank in shard for peer in shard} | {rank}
        count = min(self.count or size, size)
        shift = self.shift or size // count
        first = rank - rank % (count * shift) + rank % shift
        return set(range(first, first + count * shift, shift))

    def shards(self, size: int) -> set[frozenset[int]] | None:
        """The holders of each, or None if they are not each of the ranks once."""
        shards = [frozenset(each) for each in self.holders]
        rest = set() if shards else set(range(size))
        while rest:
            shards.append(shard := frozenset(self.peers(rest.pop(), size)))
            rest -= shard
        fits = sorted(rank for shard in shards for rank in shard) == list(range(size))
        return set(shards) if fits else None


def declare(count: Any, shift: Any, holders: Any) -> Replicas:
    try:
        shards = tuple(
            tuple(whole("each of holders", rank, 0, 31) for rank in shard)
            for shard in (() if holders is None else holders)
        )
    except TypeError:
        shards = ()
    if holders is not None and not shards:
        raise InvalidArgument(f"holders must be lists of ranks, one a shard, not {holders!r}")
    return Replicas(
        0 if count is None else whole("the count of replicas", count, 1, 31),
        0 if shift is None else whole("shift", shift, 1, 31),
        shards,
    )


class Replicated:
    """As a keyword of `protect`: makes `value` a set of its own, with `count` copies of each shard.

    A shard's holders are `shift` apart, by default the world's size over `count`. In place of those
    two, `holders` lists the ranks of each shard.
    """

    def __init__(
        self,
        value: object,
        *,
        count: int | None = None,
        shift: int | None = None,
        holders: Iterable[Iterable[int]] | None = None,
    ) -> None:
        self.value = value
        self.replicas = declare(count, shift, holders)


class Sharded(Replicated):
    """As a keyword of `protect`: state of any size that is different on each rank."""

    def __init__(self, value: object) -> None:
        super().__init__(value, count=1)
