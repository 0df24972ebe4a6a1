"""Kills a rank of the demo's training under Standfast, torchrun and torchft, and times each."""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import peers
from contenders import OURS, PYTORCH
from launching import BENCH, ROOT, BenchError, Command, Enclosure
from ratios import paired
from tables import spread, table
from targets import Score, Target

TORCHRUN = "torchrun"
TORCHFT = "torchft"
SHARDED = f"{OURS}, FSDP2"
RANKS = 4
VICTIM = 2
STEPS = 60
CHECKPOINT_EVERY = 20
# Halfway between two checkpoints, so that torchrun loses as many steps as it does on average.
STEPS_BEFORE_KILL = 50

EXAMPLES = ROOT / "examples"
VARIABLES = PYTORCH | {"PYTHONPATH": str(EXAMPLES)}


@dataclass(frozen=True)
class Recovery:
    survivors: float
    """Seconds from the kill until the other ranks have finished a step, whichever it is."""
    everyone: float
    """The same for all ranks."""
    caught_up: float
    """Seconds from the kill until the step that it interrupted is finished."""
    steps_lost: int
    steps_without: int
    """The steps that the survivors made with no share from the lost rank."""


Run = tuple[Recovery, list[str]]
"""With each rank's hash of its final weights and optimizer state."""


def read_recovery(log: Sequence[Mapping[str, Any]], ranks: int) -> Recovery:
    """From the entries that witness.py wrote in one run."""
    kills = [entry for entry in log if entry["event"] == "kill"]
    if len(kills) != 1:
        raise BenchError(f"the run had {len(kills)} kills in place of one")
    kill = kills[0]
    updates = [x for x in log if x["event"] == "update" and x["time"] > kill["time"]]

    def reached(update: int, who: Collection[int]) -> float:
        # A rank may finish its last step before the kill just after it, so its later entry counts.
        times = {
            x["rank"]: x["time"] for x in updates if x["update"] == update and x["rank"] in who
        }
        if len(times) != len(who):
            raise BenchError(f"only {len(times)} of {len(who)} ranks made update {update} again")
        return float(max(times.values()) - kill["time"])

    everyone, others = range(ranks), set(range(ranks)) - {kill["rank"]}
    interrupted = kill["update"]
    resumed = next((x["update"] for x in updates if x["rank"] == kill["rank"]), None)
    if resumed is None:
        raise BenchError(f"rank {kill['rank']} made no update after the kill")
    return Recovery(
        survivors=reached(min(resumed, interrupted), others),
        everyone=reached(resumed, everyone),
        caught_up=reached(interrupted, others if resumed > interrupted else everyone),
        steps_lost=max(0, interrupted - resumed),
        steps_without=max(0, resumed - interrupted),
    )


def read_hashes(output: str, ranks: int) -> list[str]:
    found = dict(re.findall(r"rank (\d+) ends with hash ([0-9a-f]+)", output))
    if len(found) != ranks:
        raise BenchError(f"{len(found)} of {ranks} ranks printed a hash of their final state")
    return [found[str(rank)] for rank in range(ranks)]


def _kill_in(
    launcher: Command, script: Command, variables: Mapping[str, str], enclosure: Enclosure
) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "updates.jsonl")
        witness: Command = [BENCH / "witness.py", log, str(VICTIM), str(STEPS_BEFORE_KILL)]
        command = [*launcher, *witness, *script, f"--steps={STEPS}"]
        output = enclosure.run(command, {**VARIABLES, **variables})
        entries = [json.loads(line) for line in log.read_text().splitlines()]
        return read_recovery(entries, RANKS), read_hashes(output, RANKS)


def _agreed(run: Run) -> Recovery:
    recovery, hashes = run
    if len(set(hashes)) != 1:
        raise BenchError(f"the ranks ended with different states: {', '.join(hashes)}")
    return recovery


def under_standfast(script: Path, enclosure: Enclosure) -> Callable[[], Recovery]:
    """Runs the script with no fault, for the bits that each run with a kill must end with."""
    launcher = contenders.standfast_run(RANKS)
    output = enclosure.run([*launcher, "--spares=0", script, f"--steps={STEPS}"], VARIABLES)
    clean = read_hashes(output, RANKS)

    def kill() -> Recovery:
        recovery, hashes = _kill_in([*launcher, "--spares=1"], [script], {}, enclosure)
        if hashes != clean:
            raise BenchError(f"{script.name} ended with other bits after a kill than without one")
        return recovery

    return kill


def under_torchrun(enclosure: Enclosure) -> Recovery:
    with tempfile.TemporaryDirectory() as folder:
        launcher = [*contenders.torchrun(RANKS, Path(folder)), "--max-restarts=3"]
        checkpoints = [f"--checkpoint={folder}/checkpoint.pt", f"--every={CHECKPOINT_EVERY}"]
        # Otherwise restarted ranks read their predecessors' addresses from the store, and fail.
        variables = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
        script: Command = [BENCH / "train_gloo.py", *checkpoints]
        return _agreed(_kill_in(launcher, script, variables, enclosure))


def under_torchft(enclosure: Enclosure) -> Recovery:
    variables = {
        "PYTHONPATH": f"{EXAMPLES}:{peers.install_torchft()}",
        "TORCHFT_USE_OTEL": "false",  # No telemetry.
        "RUST_LOG": "error",  # Otherwise it spends time on many lines a step.
    }
    launcher: Command = [sys.executable, BENCH / "torchft_run.py", str(RANKS)]
    return _agreed(_kill_in(launcher, [BENCH / "train_torchft.py"], variables, enclosure))


def measure(kills: Mapping[str, Callable[[], Recovery]], runs: int) -> dict[str, list[Recovery]]:
    """If torchft cannot be installed or fails, one line says why and it is not launched again."""
    results: dict[str, list[Recovery]] = {}
    running = dict(kills)
    for _ in range(runs):
        for name, kill in list(running.items()):
            try:
                recovery = kill()
            except BenchError as error:
                if name != TORCHFT:
                    raise
                print(f"{name} is left out from here on: {str(error).splitlines()[-1]}", flush=True)
                del running[name]
            else:
                results.setdefault(name, []).append(recovery)
        print(".", end="", flush=True)
    print()
    return results


def report(results: Mapping[str, Sequence[Recovery]]) -> str:
    def times(title: str, field: str) -> list[list[str]]:
        each = {who: [getattr(run, field) * 1000 for run in runs] for who, runs in results.items()}
        leads = [_lead(each[OURS], each[who]) if who in (TORCHRUN, TORCHFT) else "" for who in each]
        return [[title, *map(spread, each.values())], ["  ratio (spread)", *leads]]

    def count(title: str, field: str) -> list[str]:
        counts = ([getattr(run, field) for run in runs] for runs in results.values())
        return [title, *(f"{median(each):g}" for each in counts)]

    return table(
        [
            ["median (range)", *results],
            *times("kill to the survivors' next step, ms", "survivors"),
            *times("kill to a step of all ranks, ms", "everyone"),
            *times("kill to the interrupted step, ms", "caught_up"),
            count("steps lost", "steps_lost"),
            count("steps without the lost rank", "steps_without"),
        ]
    )


def scores(results: Mapping[str, Sequence[Recovery]]) -> list[Score]:
    ours, theirs = ([run.everyone for run in results[who]] for who in (OURS, TORCHRUN))
    lost = [run.steps_lost for run in results[OURS]]
    return [
        Score(Target.RECOVERY, "a step of all ranks", *paired(ours, theirs), TORCHRUN),
        Score(Target.STEPS_LOST, "", max(lost), min(lost), max(lost)),
    ]


def _lead(ours: Sequence[float], theirs: Sequence[float]) -> str:
    return "{:.1f}x ({:.1f} to {:.1f})".format(*paired(ours, theirs))
