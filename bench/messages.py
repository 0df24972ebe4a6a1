"""Times tagged messages and puts between two ranks, beside MPI and `ucx_perftest`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import contenders
import peers
from collectives import probe
from contenders import MALLOC, OURS, Contender
from launching import (
    BENCH,
    LIBRARIES,
    ROOT,
    WITH_STANDFAST,
    BenchError,
    Command,
    Enclosure,
    build_program,
)
from ratios import Launch, group_by_distance, ratio
from tables import figure, spread, table

RANKS = 2
PERFTEST_REPEATS = 3
PEER_LIMIT_SECONDS = 30.0
BEST = "best"
"""Among a launch's times, that of its quickest way of calling."""


@dataclass(frozen=True)
class Row:
    title: str
    pattern: str
    """As traffic.hpp names it."""
    target: float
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
    "latency": Row("8 B messages, one way", "latency", 1.0, "-t tag_lat -s 8 -n 100000"),
    "rate": Row("8 B messages", "rate", 1.0, "-t tag_bw -s 8 -n 500000"),
    "stream": Row("1 MiB messages", "stream", 1.3, "-t tag_bw -s 1048576 -n 300 -w 20"),
    "tcp-rate": Row("8 B messages", "rate", 3.0, "-t tag_bw -s 8 -n 8000 -w 500", tcp=True),
    "put": Row("8 B puts", "put", 1.0, "-t ucp_put_bw -s 8 -n 2000000"),
}


@dataclass(frozen=True)
class Pace:
    seconds: float
    """For which a launch measures."""
    burst: int

    def arguments(self, row: Row) -> list[str]:
        return [row.pattern, str(self.seconds), str(self.burst)]


def our_program() -> Path:
    """It is compiled only if it is stale, since that takes longer than a launch."""
    program = LIBRARIES / "traffic_job"
    sources = [*BENCH.glob("*.[ch]pp"), *(ROOT / "include/standfast").iterdir()]
    if program.exists() and all(x.stat().st_mtime < program.stat().st_mtime for x in sources):
        return program
    return build_program("traffic_job.cpp", program, WITH_STANDFAST)


def ours(row: Row, pace: Pace) -> Contender:
    flags = ["--spares=0", f"--transport={'tcp' if row.tcp else 'shm'}"]
    launcher = [*contenders.standfast_run(RANKS), *flags]
    return Contender(OURS, [*launcher, our_program(), *pace.arguments(row)], MALLOC)


class Peers:
    def __init__(self, from_system: bool) -> None:
        self._mpis = {name: peers.install(name, from_system) for name in ("openmpi", "mpich")}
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


def read_times(output: str) -> dict[str, float]:
    """The nanoseconds of one operation, by the way of calling."""
    results = (line.partition("result ")[2].split() for line in output.splitlines())
    times = {words[0]: float(words[1]) for words in results if len(words) == 2}
    if not times:
        raise BenchError(f"a launch printed no result:\n{output}")
    return times


def measure(everyone: Sequence[Contender], rounds: int, enclosure: Enclosure) -> list[Launch]:
    """Each round begins with another contender. A peer that fails is named and left out."""
    launches: list[Launch] = []
    running = list(everyone)
    distance = probe()
    for number in range(rounds):
        first = number % len(running)
        for who in running[first:] + running[:first]:
            try:
                times = _launch(who, enclosure)
            except BenchError as error:
                if who.name == OURS:
                    raise
                print(f"{who.name} is left out: {error}", flush=True)
                running.remove(who)
                distance = probe()
                continue
            before, distance = distance, probe()
            best = {BEST: min(times.values())}
            launches.append(Launch(who.name, number, before, distance, times | best))
    return [x for x in launches if x.contender in {who.name for who in running}]


def _launch(who: Contender, enclosure: Enclosure) -> dict[str, float]:
    limit = [] if who.name == OURS else [PEER_LIMIT_SECONDS]
    return read_times(enclosure.run(who.command, who.variables, *limit))


def alone(row: Row, pace: Pace, enclosure: Enclosure) -> str:
    """One launch of Standfast, with no peer and no probe."""
    times = _launch(ours(row, pace), enclosure)
    return "  " + ", ".join(f"{way} {figure(row.shown(time))}" for way, time in times.items())


def report(row: Row, launches: Sequence[Launch]) -> str:
    """A table for each distance between the cores at which every contender ran."""
    names = {launch.contender for launch in launches}
    groups = [x for x in group_by_distance(launches) if {y.contender for y in x} == names]
    sections = [
        f"While a cache line took {median(x.latency for x in group):.0f} ns:\n{_table(row, group)}"
        for group in groups
    ]
    left_out = len(launches) - sum(map(len, groups))
    if not groups:
        warning = "NOT like with like: not all ran at any one distance between the cores."
        sections = [f"{warning} More --rounds would help.\n{_table(row, launches)}"]
    elif left_out:
        sections.append(f"{left_out} of {len(launches)} launches were at other distances.")
    return "\n".join(sections)


def _table(row: Row, launches: Sequence[Launch]) -> str:
    theirs = sorted({launch.contender for launch in launches} - {OURS})
    lines = [["", "launches", f"{row.unit}, median (range)", "quickest way", "ratio", "spread"]]
    for name in (OURS, *theirs):
        times = [launch.times for launch in launches if launch.contender == name]
        way = min(times[0].keys() - {BEST}, key=lambda way: median(x[way] for x in times))
        lead = ratio(launches, BEST, OURS, [name])
        against = [f"{lead.middle:.2f}x", f"{lead.low:.2f} to {lead.high:.2f}"]
        verdict = ["", ""] if name == OURS else against
        figures = spread([row.shown(x[BEST]) for x in times])
        ways = way if len(times[0]) > 2 else ""
        lines.append([name, str(len(times)), figures, ways, *verdict])
    if not theirs:
        return f"{table(lines)}\n  No peer ran, so the target is not judged."
    best = ratio(launches, BEST, OURS, theirs)
    outcome = "met" if best.middle >= row.target else "missed"
    doubt = ", within the spread" if best.low < row.target <= best.high else ""
    return (
        f"{table(lines)}\n  Against the best peer, {best.peer}: {best.middle:.2f}x. "
        f"The target of {row.target:.1f}x is {outcome}{doubt}."
    )
