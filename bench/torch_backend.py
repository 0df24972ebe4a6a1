"""Launches one PyTorch script with the backends "standfast" and "gloo" in turn."""

import json
import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path

from contenders import MALLOC, OURS, PYTORCH, standfast_run, torchrun
from launching import BENCH, BenchError, Enclosure
from ratios import Launch
from rounds import Race, probe
from targets import Score, Target

THEIRS = "Gloo"
RANKS = 2
ROUNDING = 1e-5
"""How far two runs' weights may lie apart. One update moves a weight by up to 1e-3."""


def distance(weights: Sequence[float], others: Sequence[float]) -> float:
    """The largest difference, which must be one of rounding."""
    gaps = [abs(one - other) for one, other in zip(weights, others, strict=True)]
    if wrong := sum(not gap <= ROUNDING for gap in gaps):  # NaN is wrong too.
        raise BenchError(f"{wrong} final weights differ from {THEIRS}'s by more than {ROUNDING:g}")
    return max(gaps)


def _launch(name: str, number: int, enclosure: Enclosure) -> tuple[Launch, set[bytes]]:
    """Returns the ranks' final weights too."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = standfast_run(RANKS) if name == OURS else torchrun(RANKS, Path(folder))
        before = probe()
        enclosure.run([*launcher, BENCH / "torch_job.py", name.lower(), folder], MALLOC | PYTORCH)
        times = json.loads(Path(folder, "times.json").read_text())
        weights = {Path(folder, f"weights{rank}").read_bytes() for rank in range(RANKS)}
        return Launch(name, number, before, probe(), times), weights


def measure(rounds: int, enclosure: Enclosure) -> Race:
    launches = []
    ends: dict[str, set[bytes]] = {OURS: set(), THEIRS: set()}
    for number in range(rounds):
        for name in (THEIRS, OURS) if number % 2 else (OURS, THEIRS):
            launch, weights = _launch(name, number, enclosure)
            launches.append(launch)
            ends[name] |= weights
        print(".", end="", flush=True)
    gap = max(distance(array("f", a), array("f", b)) for a in ends[OURS] for b in ends[THEIRS])
    print(f" Every sum was right. The final weights differ from {THEIRS}'s by at most {gap:.2g}.")
    return Race(launches)


def scores(race: Race) -> list[Score]:
    targets = {"8 B": Target.GLOO_TINY, "16 MiB": Target.GLOO_LARGE, "DDP step": Target.DDP_STEP}
    rows = (row.partition(" of ") for row in race.launches[0].times)
    return [race.score(targets[row[0]], row[2], "".join(row)) for row in rows if row[0] in targets]
