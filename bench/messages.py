"""Times tagged messages and puts between two ranks, beside MPI and `ucx_perftest`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import contenders
import peers
from contenders import MALLOC, OURS, Contender
from launching import BENCH, LIBRARIES, Command, Enclosure, build_program, our_program
from ratios import Launch, ratio
from rounds import Race, alternate, read_times
from tables import figure, spread, table
from targets import Target

RANKS = 2
PERFTEST_REPEATS = 3
BEST = "best"
"""Among a launch's times, that of its quickest way of calling."""


@dataclass(frozen=True)
class Row:
    title: str
    pattern: str
    """As traffic.hpp names it."""
    target: Target
    perftest: str
    """The flags that make `ucx_perftest` do the same."""
    tcp: bool = False

    @property
    def unit(self) -> str:
        return {"latency": "ns", "stream": "GB/s"}.get(self.pattern, "M/s")

    def shown(self, nanoseconds: float) -> float:
        """An operation's time, in the row's unit."""
        if self.pattern == "latency":
            return nanoseconds
        return (1 << 20 if self.pattern == "stream" else 1000) / nanoseconds


ROWS = {
    "latency": Row("8 B messages, one way", "latency", Target.LATENCY, "-t tag_lat -s 8 -n 100000"),
    "rate": Row("8 B messages", "rate", Target.RATE, "-t tag_bw -s 8 -n 500000"),
    "stream": Row("1 MiB messages", "stream", Target.STREAM, "-t tag_bw -s 1048576 -n 300 -w 20"),
    "tcp-rate": Row(
        "8 B messages", "rate", Target.TCP_RATE, "-t tag_bw -s 8 -n 8000 -w 500", tcp=True
    ),
    "put": Row("8 B puts", "put", Target.PUT, "-t ucp_put_bw -s 8 -n 2000000"),
}


@dataclass(frozen=True)
class Pace:
    seconds: float
    """For which a launch measures."""
    burst: int

    def arguments(self, row: Row) -> list[str]:
        return [row.pattern, str(self.seconds), str(self.burst)]


def ours(row: Row, pace: Pace) -> Contender:
    launcher = [*contenders.standfast_run(RANKS, row.tcp), "--spares=0"]
    return Contender(OURS, [*launcher, our_program("traffic_job"), *pace.arguments(row)], MALLOC)


class Peers:
    def __init__(self, mpis: Mapping[str, peers.Mpi]) -> None:
        self._mpis = mpis
        self._programs = {
            name: build_program("traffic_mpi.cpp", LIBRARIES / f"traffic_{name}", mpi.flags)
            for name, mpi in self._mpis.items()
        }
        self._perftest = peers.find_perftest(self._mpis["openmpi"])
        if self._perftest is None:
            print("ucx_perftest is not installed, and is left out. Debian has it in ucx-utils.")

    def of(self, row: Row, pace: Pace) -> list[Contender]:
        found = self._of_mpi(row, pace.arguments(row))
        if row.pattern == "put":
            found = [
                replace(peer, name=f"{peer.name}, Win_{memory}", command=[*peer.command, memory])
                for memory in ("create", "allocate")
                for peer in found
            ]
        return found + ([perftest(self._perftest, row)] if self._perftest else [])

    def _of_mpi(self, row: Row, arguments: Command) -> list[Contender]:
        def rank(name: str) -> Command:
            return [self._programs[name], *arguments]

        open_mpi = contenders.open_mpi(self._mpis["openmpi"], RANKS, row.tcp, rank("openmpi"))
        mpich = contenders.mpich(self._mpis["mpich"], RANKS, row.tcp, rank("mpich"))
        # UCC has only collectives.
        return [*(peer for peer in open_mpi if peer.name != contenders.WITH_UCC), mpich]


def perftest(program: Path, row: Row) -> Contender:
    pair: Command = [sys.executable, BENCH / "perftest_pair.py", program, str(PERFTEST_REPEATS)]
    transports = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"} if row.tcp else {"UCX_TLS": "sm,self"}
    return Contender("ucx_perftest", [*pair, *row.perftest.split()], MALLOC | transports)


def measure(everyone: Sequence[Contender], rounds: int, enclosure: Enclosure) -> Race:
    def launch(who: Contender, limit: float) -> dict[str, float]:
        times = read_times(enclosure.run(who.command, who.variables, limit))
        return times | {BEST: min(times.values())}

    return alternate(everyone, rounds, launch)


def alone(row: Row, pace: Pace, enclosure: Enclosure) -> str:
    """One launch of Standfast, with no peer and no probe."""
    who = ours(row, pace)
    times = read_times(enclosure.run(who.command, who.variables))
    return "  " + ", ".join(f"{way} {figure(row.shown(time))}" for way, time in times.items())


def report(row: Row, race: Race) -> str:
    return race.report(lambda launches: _table(row, launches))


def _table(row: Row, launches: Sequence[Launch]) -> str:
    theirs = sorted({launch.contender for launch in launches} - {OURS})
    lines = [["", "launches", f"{row.unit}, median (range)", "quickest way", "ratio", "spread"]]
    for name in (OURS, *theirs):
        times = [launch.times for launch in launches if launch.contender == name]
        way = min(times[0].keys() - {BEST}, key=lambda way: median(x[way] for x in times))
        verdict = ["", ""] if name == OURS else ratio(launches, BEST, OURS, [name]).cells()
        figures = spread([row.shown(x[BEST]) for x in times])
        ways = way if len(times[0]) > 2 else ""
        lines.append([name, str(len(times)), figures, ways, *verdict])
    if not theirs:
        return f"{table(lines)}\n  No peer ran, so the target is not judged."
    best = ratio(launches, BEST, OURS, theirs)
    outcome = row.target.verdict(best.middle, best.low, best.high)
    return (
        f"{table(lines)}\n  Against the best peer, {best.peer}: {best.middle:.2f}x. "
        f"The target of {row.target.show_goal()} is {outcome}."
    )
