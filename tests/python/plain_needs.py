"""The loops of test_python_needs.py, for ranks that import little and so start quickly."""

import array
import json
import math
import os
import signal
from pathlib import Path

from python_jobs import report

import standfast


def resume_from_a_file(world, name, total):
    """Saves every third step, so that a replacement finds a newer file than the others did."""
    path, weights, start = Path(name), array.array("d", [0.0]), 0
    job = standfast.protect(weights=weights)
    if path.exists():
        start, (weights[0],) = json.loads(path.read_text())
    report("start", start)

    def save(step):
        if world.rank == 0:
            path.with_suffix(".new").write_text(json.dumps([step.index + 1, weights.tolist()]))
            path.with_suffix(".new").replace(path)

    job.after(save, every=3)
    for step, batch in job.steps([1.0, 2.0, 5.0, 7.0, 11.0], start=start, total=total):
        with step:
            gradient = array.array("d", [math.sin(weights[0] + batch * (world.rank + step.epoch))])
            world.allreduce(gradient)
            weights[0] += gradient[0]
    report("weights", weights.tolist())


def stop_early(world, where):
    """Rank 1 alone asks for it, in step 4."""
    count = array.array("d", [0.0])
    job = standfast.protect(count=count)

    def stop(step, place):
        if (world.rank, step.index, place) == (1, 4, where):
            job.stop()

    job.after(lambda step: (stop(step, "in after"), world.barrier()), every=5)
    for step in job.steps(total=100):
        with step:
            stop(step, "in the block")
            world.barrier()
            count[0] += 1
    report("count", count[0])


def count_tries(world):
    best = {"loss": None}
    state = {"tries": 0, "best": best, "seen": set()}
    tries = 0
    for step in standfast.protect(state=state).steps(total=6):
        with step:
            tries += 1
            state["tries"] += 1
            state["seen"].add(10 * world.rank + step.index)
            best["loss"] = (world.rank, step.index)
            world.barrier()
            if (world.rank, step.index) == (1, 4) and not standfast.replaced():
                os.kill(os.getpid(), signal.SIGKILL)
    assert state["best"] is best and best["loss"] == (world.rank, 5)
    report("kept", [state["tries"], sorted(state["seen"])])
    report("plain", tries)
