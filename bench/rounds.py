"""Launches contenders in turn, and notes the distance between the cores around each launch."""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from contenders import OURS, Contender
from launching import LIMIT_SECONDS, STANDFAST, BenchError, run
from ratios import Launch, group_by_distance, ratio
from targets import Score, Target

GRACE_SECONDS = 30.0
SECOND_CHANCES = 2

Launcher = Callable[[Contender, float], Mapping[str, float]]
"""Runs one launch within a limit in seconds, and returns its times by the name of the row."""


def probe() -> float:
    """The nanoseconds that a cache line takes between two cores."""
    if len(os.sched_getaffinity(0)) == 1:
        return 0
    return float(json.loads(run([STANDFAST, "bench", "cache-line", "--json"]))["time_ns"])


def read_times(output: str) -> dict[str, float]:
    """From the lines `result NAME NANOSECONDS` that trial.hpp prints."""
    results = (line.partition("result ")[2].split() for line in output.splitlines())
    times = {words[0]: float(words[1]) for words in results if len(words) == 2}
    if not times:
        raise BenchError(f"a launch printed no result:\n{output}")
    return times


def read_log(text: str) -> dict[str, list[float]]:
    """From the lines `NAME VALUE` that trial.hpp's Log writes."""
    figures: defaultdict[str, list[float]] = defaultdict(list)
    for name, value in map(str.split, text.splitlines()):
        figures[name].append(float(value))
    return figures


@dataclass(frozen=True)
class Race:
    launches: Sequence[Launch]
    left_out: Sequence[str] = field(default_factory=list)
    """The peers that failed, and have no launches here."""

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(x.contender for x in self.launches if x.contender != OURS))

    def alike(self) -> list[list[Launch]]:
        """The launches at each distance between the cores at which every contender ran."""
        everyone = {launch.contender for launch in self.launches}
        groups = group_by_distance(self.launches)
        return [group for group in groups if {x.contender for x in group} == everyone]

    def judged(self) -> Sequence[Launch]:
        """The largest group of `alike`, or all launches if there is none."""
        return max(self.alike(), key=len, default=self.launches)

    def caveats(self) -> list[str]:
        doubts = [f"this peer is left out: {name}" for name in self.left_out]
        if not self.alike():
            doubts.append("a case is not like with like: the cores moved too often")
        elif sum(launch.contender == OURS for launch in self.judged()) == 1:
            doubts.append("a case rests on one launch of Standfast")
        return doubts

    def report(self, tabulate: Callable[[Sequence[Launch]], str]) -> str:
        """A table for each group of `alike`."""
        groups = self.alike()
        if not groups:
            warning = "NOT like with like: not all ran at any one distance between the cores."
            return f"{warning} More --rounds would help.\n{tabulate(self.launches)}"
        sections = [
            f"While a cache line took {median(x.latency for x in group):.0f} ns:\n{tabulate(group)}"
            for group in groups
        ]
        if unused := len(self.launches) - sum(map(len, groups)):
            sections.append(
                f"{unused} of {len(self.launches)} launches are left out: the cores moved during "
                "them, or not all contenders ran at their distance."
            )
        return "\n".join(sections)

    def score(self, target: Target, case: str, row: str, *caveats: str) -> Score:
        if not self.peers:
            raise BenchError("no peer ran, so there is no ratio")
        lead = ratio(self.judged(), row, OURS, self.peers)
        doubts = [*self.caveats(), *caveats]
        return Score(target, case, lead.middle, lead.low, lead.high, lead.peer, doubts)


def alternate(
    everyone: Sequence[Contender], rounds: int, launch: Launcher, all_needed: bool = False
) -> Race:
    """Each round begins with another contender, so that none always runs in another's wake.

    If the cores moved so that no distance has a launch of everyone, those who lack one get second
    chances. Unless `all_needed`, a peer that fails is named and left out. So is one that spins on
    shared cores for ten times as long as Standfast takes, and is nobody's best peer then.
    """
    launches: list[Launch] = []
    running = list(everyone)
    our_seconds = 0.0
    distance = probe()
    for number in range(rounds + min(rounds - 1, SECOND_CHANCES)):
        first = number % len(running)
        due = running[first:] + running[:first]
        for who in due if number < rounds else _lacking(due, launches):
            needed = all_needed or who.name == OURS
            start = time.monotonic()
            try:
                times = launch(who, LIMIT_SECONDS if needed else GRACE_SECONDS + 10 * our_seconds)
            except BenchError as error:
                if needed:
                    raise
                print(f"{who.name} is left out: {error}", flush=True)
                running.remove(who)
                launches = [x for x in launches if x.contender != who.name]
                distance = probe()
                continue
            if who.name == OURS:
                our_seconds = max(our_seconds, time.monotonic() - start)
            before, distance = distance, probe()
            launches.append(Launch(who.name, number, before, distance, times))
    return Race(launches, [who.name for who in everyone if who not in running])


def _lacking(everyone: Sequence[Contender], launches: Sequence[Launch]) -> list[Contender]:
    """Those who have no launch where the most contenders ran. A spread needs two of Standfast."""
    groups = (Counter(x.contender for x in group) for group in group_by_distance(launches))
    most = max(groups, key=lambda group: (len(group), group.total()), default=Counter[str]())
    return [who for who in everyone if most[who.name] < (2 if who.name == OURS else 1)]
