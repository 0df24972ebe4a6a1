"""Kills a rank of the demo's training under `standfast run` and under torchrun, and times both."""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from contenders import OURS
from launching import BENCH, ROOT, STANDFAST, BenchError, Command, Enclosure
from tables import spread, table

THEIRS = "torchrun"
RANKS = 4
VICTIM = 2
STEPS = 60
CHECKPOINT_EVERY = 20
# Halfway between two checkpoints, so that torchrun loses as many steps as it does on average.
STEPS_BEFORE_KILL = 50

VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": str(ROOT / "examples"),
    "STANDFAST_PYTHON": sys.executable,
    "GLOO_SOCKET_IFNAME": "lo",
    # Otherwise restarted ranks read their predecessors' addresses from the store, and fail.
    "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
}


@dataclass(frozen=True)
class Recovery:
    next_step: float
    """Seconds from the kill until all ranks have finished a step, whichever it is."""
    caught_up: float
    """Seconds from the kill until all ranks have finished the step that it interrupted."""
    steps_lost: int


def read_recovery(log: Sequence[Mapping[str, Any]], ranks: int) -> Recovery:
    """From the entries that witness.py wrote in one run."""
    kills = [entry for entry in log if entry["event"] == "kill"]
    if len(kills) != 1:
        raise BenchError(f"the run had {len(kills)} kills in place of one")
    kill = kills[0]
    updates = [x for x in log if x["event"] == "update" and x["time"] > kill["time"]]

    def reached(update: int) -> float:
        # A rank may finish its last step before the kill just after it, so its later entry counts.
        times = {entry["rank"]: entry["time"] for entry in updates if entry["update"] == update}
        if len(times) != ranks:
            raise BenchError(f"only {len(times)} of {ranks} ranks made update {update} again")
        return float(max(times.values()) - kill["time"])

    caught_up = reached(kill["update"])
    resumed = next(entry["update"] for entry in updates if entry["rank"] == kill["rank"])
    return Recovery(reached(resumed), caught_up, kill["update"] - resumed)


def _under_standfast(witness: Command, _folder: Path) -> Command:
    launcher: Command = [STANDFAST, "run", "-n", str(RANKS), "--spares=1"]
    return [*launcher, *witness, ROOT / "examples/train.py"]


def _under_torchrun(witness: Command, folder: Path) -> Command:
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    restarts = ["--max-restarts=3", f"--log-dir={folder}"]
    checkpoints = [f"--checkpoint={folder / 'checkpoint.pt'}", f"--every={CHECKPOINT_EVERY}"]
    return [*launcher, *meeting, *restarts, *witness, BENCH / "train_gloo.py", *checkpoints]


def _run_once(launch: Callable[[Command, Path], Command], enclosure: Enclosure) -> Recovery:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "updates.jsonl")
        witness: Command = [BENCH / "witness.py", log, str(VICTIM), str(STEPS_BEFORE_KILL)]
        enclosure.run([*launch(witness, Path(folder)), f"--steps={STEPS}"], VARIABLES)
        return read_recovery([json.loads(line) for line in log.read_text().splitlines()], RANKS)


def measure(runs: int, enclosure: Enclosure) -> dict[str, list[Recovery]]:
    results: dict[str, list[Recovery]] = {OURS: [], THEIRS: []}
    for _ in range(runs):
        results[OURS].append(_run_once(_under_standfast, enclosure))
        results[THEIRS].append(_run_once(_under_torchrun, enclosure))
        print(".", end="", flush=True)
    print()
    return results


def report(results: Mapping[str, Sequence[Recovery]]) -> str:
    def row(name: str, milliseconds: Callable[[Recovery], float]) -> list[str]:
        ours, theirs = ([milliseconds(run) for run in results[who]] for who in (OURS, THEIRS))
        pairs = [their / our for our, their in zip(ours, theirs, strict=True)]
        lead = median(theirs) / median(ours)
        return [
            name,
            spread(ours),
            spread(theirs),
            f"{lead:.1f}x",
            f"{min(pairs):.1f} to {max(pairs):.1f}",
        ]

    lost = [f"{median(run.steps_lost for run in results[who]):g}" for who in (OURS, THEIRS)]
    return table(
        [
            ["median (range)", OURS, THEIRS, "ratio", "spread"],
            row("kill to next committed step, ms", lambda run: run.next_step * 1000),
            row("kill to the interrupted step, ms", lambda run: run.caught_up * 1000),
            ["steps lost", *lost, "", ""],
        ]
    )
