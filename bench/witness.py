"""Runs a training script as a rank, notes each of its updates, and kills one rank once.

    witness.py LOG RANK UPDATES SCRIPT [ARGUMENT...]

RANK gets SIGKILL as it begins the step after its first UPDATES updates. The script knows nothing of
this, so recovery is timed by the same instrument under any launcher.
"""

import json
import os
import runpy
import signal
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook


def watch(log: Path, victim: int, updates: int) -> None:
    rank = int(os.environ["RANK"])
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    killed = log.with_suffix(".killed")

    def note(event: str, update: int) -> None:
        entry = {"event": event, "rank": rank, "update": update, "time": time.monotonic()}
        os.write(file, f"{json.dumps(entry)}\n".encode())

    def die(update: int) -> None:
        killed.touch()
        note("kill", update)
        os.kill(os.getpid(), signal.SIGKILL)

    def after_update(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        # The optimizer's own count is restored with it, whether from a checkpoint or from a peer.
        update = int(next(iter(optimizer.state.values()))["step"])
        note("update", update)
        if rank == victim and update >= updates and not killed.exists():
            register_module_forward_pre_hook(lambda *_: die(update + 1))

    register_optimizer_step_post_hook(after_update)


if __name__ == "__main__":
    watch(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    sys.argv = sys.argv[4:]
    runpy.run_path(sys.argv[0], run_name="__main__")
