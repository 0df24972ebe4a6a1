"""A small protected loop with the habits that its arguments name, for drills. It needs no NumPy."""

import array
import os
import random
import sys
import time
from pathlib import Path

import standfast

habits = set(sys.argv[1:])
world = standfast.init()
print("the program's own words")
if "unprotected" in habits:
    sys.exit()


class Schedule:
    def __init__(self):
        self.rate = 0.5

    def state_dict(self):
        return {"rate": self.rate}

    def load_state_dict(self, saved):
        self.rate = saved["rate"]


class Stream:
    """Its state has more than its place, as that of a loader whose workers read ahead."""

    def __init__(self):
        self.place = 0

    def __iter__(self):
        while True:
            self.place += 1
            yield self.place

    def state_dict(self):
        return {"place": self.place, "ahead": os.getpid()}

    def load_state_dict(self, saved):
        self.place = saved["place"]


def evaluate(step):
    best = array.array("d", [state["sum"]])
    world.allreduce(best, op="max")
    state["best"] = [step.index, best[0]]


weights, schedule, noise = array.array("d", [1, 2, 3]), Schedule(), random.Random(world.rank)
state = {"sum": 0.0, "best": None}
if "timed" in habits:
    state["clock"] = {"began": time.time()}
if "seeded" in habits:
    random.seed(world.rank)
job = standfast.protect(weights=weights, schedule=schedule, noise=noise, state=state)
job.after(evaluate, every=3)
saved = Path("saved")
start = 4 if "resuming" in habits and saved.exists() else 0
forgotten = 0
loader = Stream() if "streaming" in habits else [1, 2, 3, 4, 5]
for step, batch in job.steps(loader, total=12, start=start):
    if "breaking" in habits and step.index == 6:
        break
    if "stopping" in habits and forgotten == 9:
        job.stop()
    with step:
        forgotten += 1
        state["sum"] += noise.random()
        if "idly" in habits:
            random.random()
        if "drawing" in habits and step.index >= 7:
            state["sum"] += random.random()
        if "raising" in habits and step.index == 2:
            raise ValueError("the program's own bug")
        if "fragile" in habits and standfast.replaced():
            raise ValueError("no replacement can do this")
        if "waiting" in habits:
            Path(f"waiting-{os.getpid()}").touch()
            time.sleep(1000)
        gradient = array.array("d", [batch * state["sum"]] * len(weights))
        world.allreduce(gradient)
        step.commit()
        for place, value in enumerate(gradient):
            weights[place] -= schedule.rate * value
        schedule.rate *= 0.9
        if "forgetful" in habits:
            state["count"] = forgotten
        if "late" in habits:
            random.random()
if "torn" in habits:  # As a kill in the middle of a record leaves it.
    last = max(Path(os.environ["STANDFAST_DRILL"]).glob(f"{world.rank} *"))
    with last.open("a") as file:
        file.write(f"12 1001 0 {os.getpid()}")
if "resuming" in habits:
    saved.touch()
