"""Times repairs, snapshots and transfers of a large state in C++, each beside its yardstick."""

import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import rounds
from contenders import MALLOC, OURS, standfast_run
from launching import BENCH, LIBRARIES, BenchError, Command, Enclosure, build_program, our_program
from peers import Mpi
from ratios import paired
from tables import MIB, figure, size_name, spread, table
from targets import Score, Target

RANKS = 4
TINY = 8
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
    figures = rounds.read_log(text)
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
        launcher = [*standfast_run(ranks), *flags]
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
    return Rig(enclosure, our_program("repair_job"))


def kills(
    rig: Rig, ulfm: Ulfm | None, size: int, runs: int, scores: list[Score]
) -> tuple[str, list[Figures]]:
    """The table, and the launches that replaced a rank with all of the state.

    Like the functions below, it adds its figures to `scores`.
    """
    rows = [["kill to next good allreduce, ms", OURS, "ULFM", "ratio", "target"]]
    launches: list[Figures] = []
    for trial, each, target in (
        ("shrink", TINY, Target.SHRINK),
        ("shrink", size, Target.SHRINK),
        ("replace", TINY, Target.REPLACE),
        ("replace", size, Target.REPLACE_LARGE),
    ):
        launches, theirs = [], []
        for _ in range(runs):
            launches.append(rig.kill(trial, each))
            try:
                theirs += [ulfm.outage(trial, each)] if ulfm else []
            except BenchError as error:
                print(f"A launch of ULFM is left out: {error}", flush=True)
        ours = list(map(outage, launches))
        verdict = ["none", ""]
        if theirs:
            scores.append(
                Score(target, f"{size_name(each)} of state", *paired(ours, theirs), "ULFM")
            )
            verdict = [spread(theirs), target.show(scores[-1].middle)]
        rows.append([f"{trial}, {size_name(each)}", spread(ours), *verdict, target.show_goal()])
    return table(rows), launches


def copies(rig: Rig, size: int, scores: list[Score]) -> str:
    rows = [[f"{size_name(size)}, GB/s", OURS, "yardstick", "share", "target"]]

    def add(target: Target, case: str, figures: Figures, ours: str, yardstick: str) -> None:
        scores.append(Score(target, case, *paired(figures[ours], figures[yardstick]), yardstick))
        rates = [[size / seconds / 1e9 for seconds in figures[key]] for key in (ours, yardstick)]
        verdict = [target.show(scores[-1].middle), target.show_goal()]
        rows.append([f"{ours} {case}, against a {yardstick}", *map(spread, rates), *verdict])

    figures = rig.ours("snapshot", size, 1, "--spares=0")
    add(Target.SNAPSHOT, "of one rank", figures, "snapshot", "memcpy")
    for transport in ("shm", "tcp"):
        figures = rig.ours("transfer", size, 2, "--spares=0", f"--transport={transport}")
        add(Target.TRANSFER, f"over {transport}", figures, "transfer", "stream")
    return table(rows)


def memory(launches: Mapping[str, Sequence[Figures]], scores: list[Score]) -> str:
    def peak(name: str, who: str) -> str:
        peaks = [value / MIB for figures in launches[name] for value in figures[who]]
        scores.append(Score(target, f"{name}, {who}", max(peaks), min(peaks), max(peaks)))
        return figure(max(peaks))

    target = Target.REPAIR_MEMORY
    rows = [["peak beyond state and snapshots, MiB", "survivors", "replacement", "target"]]
    for name in launches:
        rows.append([name, peak(name, "survivor"), peak(name, "replacement"), target.show_goal()])
    return table(rows)
