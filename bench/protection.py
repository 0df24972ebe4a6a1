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
from targets import Score, Target

RANKS = 2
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


class Cost:
    """From what each rank wrote."""

    def __init__(self, ranks: Sequence[Mapping[str, Twins]]) -> None:
        self._ranks = ranks
        self._step = median(self._slowest("whole", 1))
        self.scores = [
            self._share("whole step, mean", "whole", fmean),
            self._share("whole step, median", "whole", median),
            self._share("outside the passes, mean", "outside", fmean),
        ]

    def report(self) -> str:
        def row(x: Score, verdict: str = "") -> list[str]:
            cost = [f"{x.middle * self._step * 1000:+.2f}", f"{x.middle:+.2%}"]
            return [x.case, *cost, f"{x.low:+.2%} to {x.high:+.2%}", verdict]

        rows = [
            ["added to a step", "ms", "share", "95% interval", Target.PROTECT.show_goal()],
            *(row(x, x.target.verdict(x.middle, x.low, x.high)) for x in self.scores),
            row(self._share("control with neither protected, median", "control", median)),
        ]
        return (
            f"{len(self._slowest('whole', 1))} pairs of steps. An unprotected one takes "
            f"{figure(self._step * 1000)} ms. The twins ended with the same bits.\n{table(rows)}"
        )

    def _slowest(self, key: str, twin: int) -> list[float]:
        return [max(step) for step in zip(*(rank[key][twin] for rank in self._ranks), strict=True)]

    def _share(self, case: str, key: str, average: Average) -> Score:
        pairs = zip(self._slowest(key, 0), self._slowest(key, 1), strict=True)
        added = [(one - other) / self._step for one, other in pairs]
        step = f"a {figure(self._step * 1000)} ms step"
        return Score(Target.PROTECT, case, average(added), *interval(added, average), step)
