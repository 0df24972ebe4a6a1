"""Launches `standfast bench` for Standfast and each peer in turn, and reports the ratios."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from contenders import OURS, Contender
from launching import BenchError, Enclosure
from ratios import Launch, medians, ratio
from rounds import Race, alternate
from tables import MIB, figure, size_name, table
from targets import Target

IN_PLACE = " in place"
LARGE = 16 * MIB
OTHERS = {
    "allgather": Target.ALLGATHER,
    "reduce_scatter": Target.REDUCE_SCATTER,
    "alltoall": Target.ALLTOALL,
    "broadcast": Target.BROADCAST,
    "barrier": Target.BARRIER,
}
# Two have no second form. For the third, mpi_peer.cpp adds a copy that is no work of MPI's.
NOT_IN_PLACE = ("broadcast", "barrier", "reduce_scatter")


def allreduce_target(ranks: int, size: int, tcp: bool) -> Target | None:
    if tcp:
        return None if ranks not in (2, 4) else Target.TCP if size < LARGE else Target.TCP_LARGE
    if ranks != 2:
        return {4: Target.ALLREDUCE_4, 8: Target.ALLREDUCE_8}.get(ranks)
    return Target.ALLREDUCE_TINY if size == 8 else Target.ALLREDUCE if size >= 1024 else None


def flags_for(sizes: Sequence[int]) -> list[str]:
    """With the usual ten calls or more, the largest sizes would take most of the whole run."""
    few = ["--warmup_iters=1", "--iters=3"] if min(sizes) > LARGE else []
    return [f"--sizes={','.join(map(str, sizes))}", *few]


def bands(sizes: Sequence[int]) -> list[list[int]]:
    """The sizes that share a launch. The cores seldom move during a short one."""
    both = [size for size in sizes if size <= LARGE], [size for size in sizes if size > LARGE]
    return [band for band in both if band]


def measure(
    everyone: Sequence[Contender], sizes: Sequence[int], rounds: int, enclosure: Enclosure
) -> Race:
    libraries: dict[str, None] = {}

    def launch(who: Contender, limit: float) -> dict[str, float]:
        result = run_bench(who, sizes, enclosure, limit)
        libraries[" ".join(result["library"].split())] = None
        return _times(result, sizes)

    race = alternate(everyone, rounds, launch)
    print(f"{'; '.join(libraries)}. Every result was right.")
    return race


def run_bench(who: Contender, sizes: Sequence[int], enclosure: Enclosure, limit: float) -> Any:
    """The JSON of one launch."""
    output = enclosure.run([*who.command, *flags_for(sizes), "--json"], who.variables, limit)
    start = output.find('{\n  "collective"')  # UCX prints its warnings on standard output.
    if start < 0:
        raise BenchError(f"{who.name} printed no result:\n{output}")
    return json.JSONDecoder().raw_decode(output, start)[0]


def _times(result: Any, sizes: Sequence[int]) -> dict[str, float]:
    """Named by the size that was asked for, which a launch rounds down to whole elements."""
    placements = {"out_of_place": "", "in_place": IN_PLACE}
    if result["collective"] in NOT_IN_PLACE:
        del placements["in_place"]
    return {
        size_name(size) + suffix: row[placement]["time_us"]
        for placement, suffix in placements.items()
        for size, row in zip(sizes, result["results"], strict=True)
    }


def report(race: Race, unit: str = "us") -> str:
    """A table for each distance between the cores at which every contender ran."""
    if not race.peers:
        raise BenchError("no peer ran, so there is no ratio")
    return race.report(lambda launches: _table(launches, race.peers, unit))


def _table(launches: Sequence[Launch], peers: Sequence[str], unit: str) -> str:
    names = [OURS, *peers]
    rows = [[f"median, {unit}", *names, "best peer", "ratio", "spread"]]
    for row in launches[0].times:
        times = medians(launches, row)
        lead = ratio(launches, row, OURS, peers)
        rows.append([row, *(figure(times[name]) for name in names), lead.peer, *lead.cells()])
    counts = Counter(launch.contender for launch in launches)
    rows.append(["launches", *(str(counts[name]) for name in names), "", "", ""])
    return table(rows)
