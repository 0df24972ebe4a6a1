"""Runs the demo's script as it is, but rank 0 waits for a gate before each update."""

import itertools
import os
import runpy
import time
from pathlib import Path

from python_jobs import report
from torch.optim.optimizer import register_optimizer_step_pre_hook

import standfast

updates = itertools.count()


def wait_for_gate(*_):
    update = next(updates)
    report("waiting", update)
    while not Path(f"go{update}").exists():
        time.sleep(0.002)


if os.environ["RANK"] == "0" and not standfast.replaced():
    register_optimizer_step_pre_hook(wait_for_gate)
runpy.run_path(str(Path(__file__).parents[2] / "examples" / "train.py"), run_name="__main__")
