"""Times repairs, snapshots and transfers of a large state in C++, each beside its yardstick."""

import shlex
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from contenders import MALLOC, OURS
from launching import (
    BENCH,
    LIBRARIES,
    STANDFAST,
    WITH_STANDFAST,
    BenchError,
    Command,
    Enclosure,
    build_program,
)
from peers import Mpi
from tables import figure, size_name, spread, table

RANKS = 4
TINY = 8
MIB = 1 << 20
GIB = 1 << 30
ULFM_LIMIT_SECONDS = 20.0  # And as much again for each GiB.
ULFM = {
    "mpi_yield_when_idle": "1",
    "mpi_event_tick_rate": "100",  # Microseconds. With the default it hears of a death later.
    "pml": "ob1",
    "btl": "self,sm,tcp",  # A spawned process shares no memory with the others.
    "btl_tcp_if_include": "lo",
    "async_mpi_finalize": "1",  # Otherwise MPI_Finalize may wait for the dead rank.
}

Figures = Mapping[str, list[float]]
"""What the processes of one launch noted, by name."""


def read_log(text: str, ranks: int) -> Figures:
    """`ranks` must have got to the end, and found their state right."""
    figures: defaultdict[str, list[float]] = defaultdict(list)
    for name, value in map(str.split, text.splitlines()):
        figures[name].append(float(value))
    if len(figures["right"]) != ranks:
        raise BenchError(f"{len(figures['right'])} ranks ended with right state, not {ranks}")
    return figures


def outage(figures: Figures) -> float:
    """Milliseconds from the kill until the slowest rank has a good allreduce."""
    if len(figures["kill"]) != 1 or len(figures["good"]) != len(figures["right"]):
        raise BenchError("the run did not have one kill, and then one good allreduce on each rank")
    return (max(figures["good"]) - figures["kill"][0]) * 1000


@dataclass(frozen=True)
class Rig:
    enclosure: Enclosure
    program: Path

    def ours(self, trial: str, size: int, ranks: int, *flags: str) -> Figures:
        launcher: Command = [STANDFAST, "run", "-n", str(ranks), *flags]
        left = ranks - (trial == "shrink")
        with tempfile.NamedTemporaryFile("r") as log, tempfile.NamedTemporaryFile() as events:
            program: Command = [self.program, trial, str(size), log.name, events.name]
            self.enclosure.run([*launcher, f"--events={events.name}", *program], {})
            return read_log(log.read(), left)

    def kill(self, trial: str, size: int) -> Figures:
        if trial == "replace":
            return self.ours(trial, size, RANKS, "--spares=1")
        orchestrator = shlex.join([sys.executable, str(BENCH / "prefer_shrink.py")])
        flags = ["--spares=0", f"--min-ranks={RANKS - 1}", f"--orchestrator={orchestrator}"]
        return self.ours(trial, size, RANKS, *flags)


class Ulfm:
    def __init__(self, mpi: Mpi, enclosure: Enclosure) -> None:
        self._mpi = mpi
        self._enclosure = enclosure
        self._program = build_program("ulfm_job.cpp", LIBRARIES / "ulfm_job", mpi.flags)

    def outage(self, trial: str, size: int) -> float:
        launcher: Command = [self._mpi.mpiexec, "--allow-run-as-root", "--with-ft", "ulfm"]
        places = ["--oversubscribe", "--bind-to", "none", "-n", str(RANKS)]
        settings = {f"OMPI_MCA_{key}": value for key, value in ULFM.items()}
        with tempfile.NamedTemporaryFile("r") as log:
            command = [*launcher, *places, self._program, trial, str(size), log.name]
            self._enclosure.run(command, MALLOC | settings, ULFM_LIMIT_SECONDS * (1 + size / GIB))
            return outage(read_log(log.read(), RANKS - (trial == "shrink")))


def rig(enclosure: Enclosure) -> Rig:
    return Rig(enclosure, build_program("repair_job.cpp", LIBRARIES / "repair_job", WITH_STANDFAST))


def kills(rig: Rig, ulfm: Ulfm | None, size: int, runs: int) -> tuple[str, list[Figures]]:
    """The table, and the launches that replaced a rank with all of the state."""
    rows = [["kill to next good allreduce, ms", OURS, "ULFM", "ratio", "target"]]
    launches: list[Figures] = []
    for trial, target in (("shrink", "2x"), ("replace", "20x")):
        for each in (TINY, size):
            launches, theirs = [], []
            for _ in range(runs):
                launches.append(rig.kill(trial, each))
                try:
                    theirs += [ulfm.outage(trial, each)] if ulfm else []
                except BenchError as error:
                    print(f"A launch of ULFM is left out: {error}", flush=True)
            ours = list(map(outage, launches))
            verdict = [spread(theirs), f"{median(theirs) / median(ours):.1f}x"] if theirs else []
            name = f"{trial}, {size_name(each)}"
            rows.append([name, spread(ours), *(verdict or ["none", ""]), target])
    return table(rows), launches


def copies(rig: Rig, size: int) -> str:
    def row(name: str, figures: Figures, ours: str, yardstick: str, target: str) -> list[str]:
        rates = [[size / seconds / 1e9 for seconds in figures[key]] for key in (ours, yardstick)]
        return [name, *map(spread, rates), f"{median(rates[0]) / median(rates[1]):.0%}", target]

    rows = [[f"{size_name(size)}, GB/s", OURS, "yardstick", "share", "target"]]
    figures = rig.ours("snapshot", size, 1, "--spares=0")
    rows.append(row("snapshot, against a memcpy", figures, "snapshot", "memcpy", f"{1 / 1.3:.0%}"))
    for transport in ("shm", "tcp"):
        figures = rig.ours("transfer", size, 2, "--spares=0", f"--transport={transport}")
        name = f"transfer over {transport}, against a stream"
        rows.append(row(name, figures, "transfer", "stream", "70%"))
    return table(rows)


def memory(launches: Mapping[str, Sequence[Figures]]) -> str:
    def peak(runs: Sequence[Figures], who: str) -> str:
        return figure(max(value for figures in runs for value in figures[who]) / MIB)

    rows = [["peak beyond state and snapshots, MiB", "survivors", "replacement", "target"]]
    for name, runs in launches.items():
        rows.append([name, peak(runs, "survivor"), peak(runs, "replacement"), "32"])
    return table(rows)
