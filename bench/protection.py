"""What `protect` adds to a DDP step when nothing fails, and how sure that figure is."""

import json
import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median

from contenders import MALLOC, PYTORCH, standfast_run
from launching import BENCH, Enclosure
from tables import figure, table

RANKS = 2
TARGET = 0.02
RESAMPLES = 1000

Twins = Sequence[Sequence[float]]
"""The seconds of each step, for the twin that `protect` is given and for the other."""
Average = Callable[[Sequence[float]], float]


def measure(pairs: int, enclosure: Enclosure) -> list[dict[str, Twins]]:
    """What protect_job.py wrote on each rank."""
    with tempfile.TemporaryDirectory() as folder:
        # The spare starts with the job, so that it has loaded PyTorch before the steps are timed.
        script = ["--spares=1", str(BENCH / "protect_job.py"), str(pairs), folder]
        enclosure.run([*standfast_run(RANKS), *script], MALLOC | PYTORCH)
        return [json.loads(Path(folder, f"{rank}.json").read_text()) for rank in range(RANKS)]


def interval(values: Sequence[float], average: Average) -> tuple[float, float]:
    """The bootstrap's 95% confidence interval of the average."""
    draw = random.Random(0)
    averages = sorted(average(draw.choices(values, k=len(values))) for _ in range(RESAMPLES))
    return averages[RESAMPLES // 40], averages[-1 - RESAMPLES // 40]


def verdict(low: float, high: float) -> str:
    return "met" if high < TARGET else "missed" if low >= TARGET else "not resolved"


def report(ranks: Sequence[Mapping[str, Twins]]) -> str:
    def slowest(key: str, twin: int) -> list[float]:
        return [max(step) for step in zip(*(rank[key][twin] for rank in ranks), strict=True)]

    plain = slowest("whole", 1)
    step = median(plain)

    def row(name: str, key: str, average: Average) -> list[str]:
        added = [one - other for one, other in zip(slowest(key, 0), slowest(key, 1), strict=True)]
        low, high = (end / step for end in interval(added, average))
        cost = [f"{average(added) * 1000:+.2f}", f"{average(added) / step:+.2%}"]
        judged = "" if key == "control" else verdict(low, high)
        return [name, *cost, f"{low:+.2%} to {high:+.2%}", judged]

    rows = [
        ["added to a step", "ms", "share", "95% interval", f"under {TARGET:.0%}"],
        row("whole step, mean", "whole", fmean),
        row("whole step, median", "whole", median),
        row("outside the passes and the update, mean", "outside", fmean),
        row("control with neither protected, median", "control", median),
    ]
    return (
        f"{len(plain)} pairs of steps. An unprotected one takes {figure(step * 1000)} ms. "
        f"The twins ended with the same bits.\n{table(rows)}"
    )
