"""What a rank costs besides time: its memory, its allocations, and its share of a core at rest."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence

from contenders import standfast_run
from launching import BenchError, Command, Enclosure, our_program
from rounds import read_log
from tables import MIB, size_name, table
from targets import Score, Target

Figures = Mapping[str, Sequence[float]]
"""What footprint_job.cpp noted, with a value for each rank."""


def measure(
    ranks: int, tcp: bool, sizes: Sequence[int], seconds: float, enclosure: Enclosure
) -> Figures:
    with tempfile.NamedTemporaryFile("r") as log:
        job: Command = [our_program("footprint_job"), log.name, str(seconds), *map(str, sizes)]
        enclosure.run([*standfast_run(ranks, tcp), *job], {})
        figures = read_log(log.read())
    if len(figures["right"]) != ranks:
        raise BenchError(f"{len(figures['right'])} of {ranks} ranks got to the end")
    return figures


def scores(job: str, figures: Figures, sizes: Sequence[int]) -> Iterator[Score]:
    """Each is that of the costliest rank, and its spread is over the ranks. `sizes` ascend."""

    def score(target: Target, case: str, values: Sequence[float]) -> Score:
        return Score(target, f"{job}{case}", max(values), min(values), max(values))

    def memory(when: object) -> list[float]:
        return [value / MIB for value in figures[f"memory/{when}"]]

    yield score(Target.MEMORY, ", set-up", memory("set-up"))
    for size in sizes:
        yield score(Target.MEMORY, f", {size_name(size)}", memory(size))
        yield score(Target.ALLOCATIONS, f", {size_name(size)}", figures[f"allocations/{size}"])
    if len(sizes) > 1:
        # Smaller calls do not touch all of the rings, whose size is fixed.
        before, last = sizes[-2:]
        growth = max(memory(last)) - max(memory(before))
        yield score(Target.MEMORY_GROWTH, f", {size_name(before)} to {size_name(last)}", [growth])
    yield score(Target.IDLE, "", figures["idle"])
    if figures["waiting"]:
        yield score(Target.WAITING, "", figures["waiting"])


def report(jobs: Mapping[str, Figures], sizes: Sequence[int]) -> str:
    def row(title: str, key: str, target: Target, unit: float = 1) -> list[str]:
        worst = (max(figures[key], default=None) for figures in jobs.values())
        return [title, *("" if value is None else target.show(value / unit) for value in worst)]

    return table(
        [
            ["the costliest rank", *jobs],
            row("memory in set-up", "memory/set-up", Target.MEMORY, MIB),
            *(row(f"memory at {size_name(x)}", f"memory/{x}", Target.MEMORY, MIB) for x in sizes),
            *(
                row(f"allocations a call at {size_name(x)}", f"allocations/{x}", Target.ALLOCATIONS)
                for x in sizes
            ),
            row("CPU while idle", "idle", Target.IDLE),
            row("CPU while waiting", "waiting", Target.WAITING),
        ]
    )
