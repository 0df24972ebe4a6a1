"""What two cores can do with no library, and the share of it that an allreduce on 2 ranks gets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import collectives
import contenders
from contenders import OURS, Contender
from launching import Enclosure, our_program
from ratios import medians
from rounds import Race, alternate, probe, read_times
from tables import MIB, figure, size_name, table
from targets import Score, Target

MACHINE = "the machine"
ROW = "ns"


@dataclass(frozen=True)
class Limit:
    """The least that the allreduce of `size` must do."""

    title: str
    probe: str | None
    """As limits_probe.cpp names it. The cache line has a command of its own."""
    size: int
    target: Target
    tcp: bool = False

    def show(self, nanoseconds: float) -> str:
        """A rate counts what both cores put out."""
        if self.size >= MIB:
            return f"{figure(2 * self.size / nanoseconds)} GB/s"
        return f"{figure(nanoseconds)} ns"


LIMITS = (
    Limit("a cache line, one way", None, 8, Target.CACHE_LINE),
    Limit("a copy on each core", "copy", 128 * MIB, Target.COPY),
    Limit("TCP, one way", "tcp-trip", 8, Target.TCP_TRIP, tcp=True),
    Limit("TCP, both ways at once", "tcp-exchange", 16 * MIB, Target.TCP_EXCHANGE, tcp=True),
)


def measure(limit: Limit, rounds: int, enclosure: Enclosure) -> Race:
    def launch(who: Contender, seconds: float) -> dict[str, float]:
        if who.name == OURS:
            [row] = collectives.run_bench(who, [limit.size], enclosure, seconds)["results"]
            return {ROW: row["out_of_place"]["time_us"] * 1000}
        if limit.probe is None:
            return {ROW: probe()}
        output = enclosure.run([*who.command, limit.probe, str(limit.size)], {}, seconds)
        return {ROW: read_times(output)[limit.probe]}

    machine = Contender(MACHINE, [our_program("limits_probe")], {})
    return alternate([contenders.standfast(2, limit.tcp), machine], rounds, launch, all_needed=True)


def score(limit: Limit, race: Race, *caveats: str) -> Score:
    share = race.score(limit.target, f"allreduce, {size_name(limit.size)}", ROW, *caveats)
    return replace(share, against=limit.show(medians(race.judged(), ROW)[MACHINE]))


def report(races: Mapping[Limit, Race]) -> str:
    rows = [["median", "size", MACHINE, "our allreduce", "share", "spread"]]
    for limit, race in races.items():
        times, share = medians(race.judged(), ROW), score(limit, race)
        figures = (limit.show(times[name]) for name in (MACHINE, OURS))
        verdict = [f"{share.middle:.0%}", f"{share.low:.0%} to {share.high:.0%}"]
        rows.append([limit.title, size_name(limit.size), *figures, *verdict])
    return table(rows)
