"""Turns what each rank knows of its own peers into sets that all ranks declare alike."""

import array
import dataclasses
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from standfast import _native
from standfast._errors import InvalidArgument
from standfast._replicas import Replicas

_LABEL = "finding who holds what"

#: The ranks that hold the same of something as this one does, this one included.
Peers = frozenset[int]


@dataclasses.dataclass(frozen=True)
class Agreement:
    main: Replicas
    #: By name, the pieces that some rank holds with other peers than it does the main set.
    apart: dict[str, Replicas]
    #: The pieces that all ranks have.
    everywhere: frozenset[str]


def agree(world: _native.Group, main: Peers, pieces: Mapping[str, Peers]) -> Agreement:
    """Collective. Ranks may have different pieces: an absent one counts as held like `main`."""
    told = _gather(world, [_brief(main), {name: _brief(each) for name, each in pieces.items()}])
    mains = [each[0] for each in told]
    apart = {}
    for name in sorted({name for _, theirs in told for name in theirs}):
        briefs = [theirs.get(name, usual) for usual, theirs in told]
        if briefs != mains:
            apart[name] = _replicas(name, briefs)
    everywhere = frozenset(pieces).intersection(*(theirs for _, theirs in told))
    return Agreement(_replicas("the state", mains), apart, everywhere)


def anywhere(world: _native.Group, here: bool) -> bool:
    """Collective."""
    flag = array.array("q", [here])
    world.allreduce(flag, op="max", label=_LABEL)
    return bool(flag[0])


def _brief(peers: Peers) -> list[int]:
    """Of a fixed size, since every rank records what all have told."""
    return [min(peers), zlib.crc32(array.array("q", sorted(peers)))]


def _gather(world: _native.Group, value: object) -> list[Any]:
    text = json.dumps(value, separators=(",", ":")).encode()
    longest = array.array("q", [len(text)])
    world.allreduce(longest, op="max", label=_LABEL)
    size = longest[0]
    texts = bytearray(size * world.size)
    world.allgather(text.ljust(size), texts, label=_LABEL)
    return [json.loads(texts[at : at + size]) for at in range(0, len(texts), size)]


def _replicas(name: str, briefs: Sequence[list[int]]) -> Replicas:
    shards: dict[tuple[int, ...], list[int]] = {}
    for rank, brief in enumerate(briefs):
        shards.setdefault(tuple(brief), []).append(rank)
    for claimed, holders in shards.items():
        if list(claimed) != _brief(frozenset(holders)):
            raise InvalidArgument(
                f"cannot protect {name}: rank {holders[0]} takes it for the same on ranks that do "
                "not agree. Ranks that train a model together must pass it by the same keyword",
                holders,
            )
    if len(shards) == 1:
        return Replicas()
    if len(shards) == len(briefs):
        return Replicas(count=1)
    return Replicas(holders=tuple(map(tuple, shards.values())))
