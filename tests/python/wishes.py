"""Lets a rank ask things of its own job, as an operator would from outside."""

import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

from python_jobs import COMMAND

import standfast

EVENTS = {"migrate": "migrated", "shrink": "shrunk", "grow": "grown"}


def named():
    """Flags for `run`."""
    return ["--name", f"python-{uuid.uuid4().hex}"]


class Wishes:
    """Each is a step's index, then "SIGTERM" or words for `standfast ctl`. Rank 1 makes them."""

    def __init__(self, name, wishes):
        self._name = name
        self._left = list(wishes) if standfast.init().rank == 1 else []
        self._awaited = None

    def make(self, step):
        if self._awaited and self._awaited not in Path(os.environ["TEST_EVENTS"]).read_text():
            time.sleep(0.1)  # It takes a vote to grant one, so the loop must not stop, nor race on.
        elif self._left and step.index >= int(self._left[0][0]):
            _, verb, *words = self._left.pop(0)
            self._awaited = f'"{EVENTS.get(verb, "the end")}"'
            if verb == "SIGTERM":
                os.kill(os.getppid(), signal.SIGTERM)
            else:
                subprocess.Popen([COMMAND, "ctl", verb, "--name", self._name, *words])
