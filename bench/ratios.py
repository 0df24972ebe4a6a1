"""From the times of many launches to ratios that compare like with like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

ALIKE = 1.5
"""Two cache-line latencies are of the same distance between cores if within this factor."""


@dataclass(frozen=True)
class Launch:
    contender: str
    round: int
    before: float
    after: float
    """The cores' cache-line latency on each side of the launch, in nanoseconds."""
    times: Mapping[str, float]
    """By the name of the row."""

    @property
    def latency(self) -> float:
        return (self.before + self.after) / 2

    @property
    def steady(self) -> bool:
        return max(self.before, self.after) <= ALIKE * min(self.before, self.after)


@dataclass(frozen=True)
class Ratio:
    """The best peer's time over ours: above 1, we are faster."""

    peer: str
    middle: float
    low: float
    high: float

    def cells(self) -> list[str]:
        """For a table's columns "ratio" and "spread"."""
        return [f"{self.middle:.2f}x", f"{self.low:.2f} to {self.high:.2f}"]


def group_by_distance(launches: Sequence[Launch]) -> list[list[Launch]]:
    """Nearest first. A launch during which the distance changed is in no group."""
    groups: list[list[Launch]] = []
    for launch in sorted(launches, key=lambda launch: launch.latency):
        if not launch.steady:
            continue
        if not groups or launch.latency > ALIKE * groups[-1][0].latency:
            groups.append([])
        groups[-1].append(launch)
    return groups


def medians(launches: Sequence[Launch], row: str) -> dict[str, float]:
    """Of each contender that has a launch among these."""
    names = dict.fromkeys(launch.contender for launch in launches)
    return {name: median(x.times[row] for x in launches if x.contender == name) for name in names}


def ratio(launches: Sequence[Launch], row: str, ours: str, peers: Sequence[str]) -> Ratio:
    """Every contender must have a launch, since a missing peer might have been the best.

    The middle is the ratio of the medians. The spread comes from setting each of our launches
    against the best peer's nearest in time, and is widened to take the middle in.
    """
    times = medians(launches, row)
    best = min(peers, key=times.__getitem__)
    theirs = [launch for launch in launches if launch.contender == best]

    def against_nearest(launch: Launch) -> float:
        nearest = min(theirs, key=lambda other: abs(other.round - launch.round))
        return nearest.times[row] / launch.times[row]

    middle = times[best] / times[ours]
    spread = [middle, *(against_nearest(x) for x in launches if x.contender == ours)]
    return Ratio(best, middle, min(spread), max(spread))


def paired(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, float, float]:
    """Their median time over ours, and the least and the greatest ratio of neighbouring runs."""
    middle = median(theirs) / median(ours)
    pairs = [middle, *(their / our for our, their in zip(ours, theirs, strict=False))]
    return middle, min(pairs), max(pairs)
