"""Loaders, and loops over them, for ranks that import little and so start quickly."""

import array
import random
import sys

from python_jobs import report
from wishes import Wishes

import standfast


class Lines:
    """A stream with `size` batches a round, or no end. Its batches have random noise."""

    def __init__(self, size):
        self.size, self.next, self.epoch = size, 0, None

    def set_epoch(self, epoch):
        self.epoch = epoch

    def state_dict(self):
        return {"next": array.array("q", [self.next])}

    def load_state_dict(self, saved):
        self.next = saved["next"][0]

    def __iter__(self):
        while self.next != self.size:
            report("read", [standfast.replaced(), self.epoch, self.next])
            self.next += 1
            yield [self.epoch, self.next - 1, random.random()]
        self.next = 0


class SizedLines(Lines):
    def __len__(self):
        return self.size


class Shuffled:
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __iter__(self):
        return ([None, n, random.random()] for n in random.sample(range(self.size), self.size))


def read(world, kind, sizes, keywords, options=None):
    """Reports each step that stands, and each epoch's end."""
    options = options or {}
    random.seed(world.rank)
    loader = globals()[kind](sizes[world.rank])
    state = {"steps": [], "ends": []}
    job = standfast.protect(
        state=state, **options.get("protect", {}), **({"data": loader} if kind == "Lines" else {})
    )
    if "epochs" in keywords:
        job.after(lambda step: state["ends"].append([step.index, step.epoch]), every="epoch")
    wishes = Wishes(options.get("name"), options.get("wishes", []))
    for step, item in job.steps(loader, **keywords):
        wishes.make(step)
        with step:
            state["steps"].append([step.index, step.epoch, step.last, item])
            if step.index == options.get("stop") and world.rank == 1:
                job.stop()
            world.barrier()
    report("final", {**state, "next": random.random()})


def keep_a_file(world):
    stream = Lines(3)
    stream.state_dict = lambda: {"file": sys.stdout}
    list(standfast.protect().steps(stream, total=1))


def resume_by_itself(world, kind, saved):
    random.seed(world.rank)
    loader, state = globals()[kind](4), {"batches": []}
    loader.load_state_dict({"next": [saved]})
    for step, batch in standfast.protect(state=state).steps(loader, start=8, total=11):
        with step:
            state["batches"].append(batch[:2])
            world.barrier()
    report("batches", state["batches"])


def save_by_itself(world, meanwhile):
    loader, saved = Lines(None), []
    job = standfast.protect(state={"saved": saved})
    if meanwhile:
        job.after(lambda _: saved.append(loader.state_dict()["next"][0]), every=3)
    for step, _ in job.steps(loader, total=5):
        with step:
            world.barrier()
    report("saved", [*saved, loader.state_dict()["next"][0]])
