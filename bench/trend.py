"""Looks for cliffs: sets awkward rank counts, sizes and alignments against round ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from contenders import MALLOC, Contender, standfast_run
from launching import Command, Enclosure, our_program
from ratios import Launch, medians
from rounds import Race, alternate, read_times
from tables import figure, size_name, table
from targets import Score, Target

NEIGHBOURS = {3: (2, 4), 5: (4, 8), 6: (4, 8)}
"""For each awkward number of ranks, the round ones on whose line it should lie."""
RANKS = sorted({*NEIGHBOURS, *(ranks for pair in NEIGHBOURS.values() for ranks in pair)})
SHAPES = {"odd": Target.ODD_SIZES, "unaligned": Target.UNALIGNED}


def name(ranks: int) -> str:
    return f"{ranks} ranks"


def measure(sizes: Sequence[int], seconds: float, rounds: int, enclosure: Enclosure) -> Race:
    job: Command = [our_program("trend_job"), str(seconds), *map(str, sizes)]
    everyone = [Contender(name(n), [*standfast_run(n, tcp=False), *job], MALLOC) for n in RANKS]

    def launch(who: Contender, limit: float) -> dict[str, float]:
        return read_times(enclosure.run(who.command, who.variables, limit))

    return alternate(everyone, rounds, launch, all_needed=True)


def against_trend(race: Race, ranks: int, size: int) -> Score:
    """The time on the straight line between its neighbours' medians, over its own."""
    row, launches = f"{size}/even", race.judged()
    times = medians(launches, row)
    fewer, more = NEIGHBOURS[ranks]
    slope = (times[name(more)] - times[name(fewer)]) / (more - fewer)
    expected = times[name(fewer)] + slope * (ranks - fewer)
    shares = [expected / x.times[row] for x in _of(launches, ranks)]
    return replace(_score(Target.ODD_RANKS, ranks, size, shares), caveats=race.caveats())


def against_even(race: Race, ranks: int, size: int, shape: str) -> Score:
    """The shapes take turns within a launch, so every launch counts whatever the cores did."""
    times = [launch.times for launch in _of(race.launches, ranks)]
    shares = [each[f"{size}/even"] / each[f"{size}/{shape}"] for each in times]
    return _score(SHAPES[shape], ranks, size, shares)


def scores(race: Race, sizes: Sequence[int]) -> Iterator[Score]:
    for size in sizes:
        yield from (against_trend(race, ranks, size) for ranks in NEIGHBOURS)
        yield from (against_even(race, ranks, size, shape) for ranks in RANKS for shape in SHAPES)


def report(race: Race, sizes: Sequence[int]) -> str:
    def show(score: Score) -> str:
        return f"{score.middle:.0%} ({score.low:.0%} to {score.high:.0%})"

    rows = [["speed, median (range)", "us", "of the trend's", *(f"{x}, of even's" for x in SHAPES)]]
    for size in sizes:
        times = medians(race.judged(), f"{size}/even")
        for ranks in RANKS:
            trend = show(against_trend(race, ranks, size)) if ranks in NEIGHBOURS else ""
            shapes = (show(against_even(race, ranks, size, shape)) for shape in SHAPES)
            rows.append([_case(ranks, size), figure(times[name(ranks)] / 1000), trend, *shapes])
    return table(rows)


def _of(launches: Sequence[Launch], ranks: int) -> list[Launch]:
    return [launch for launch in launches if launch.contender == name(ranks)]


def _case(ranks: int, size: int) -> str:
    return f"{name(ranks)}, {size_name(size)}"


def _score(target: Target, ranks: int, size: int, shares: Sequence[float]) -> Score:
    return Score(target, _case(ranks, size), median(shares), min(shares), max(shares))
