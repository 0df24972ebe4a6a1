"""Trains twin models in turn, one under `protect`, and writes each rank's times in FOLDER.

    protect_job.py PAIRS FOLDER

Twins that take turns in the same processes meet the same machine, which two launches do not.
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks
from workload import Trainer, backward, make_loader, make_model

import standfast

SHORTEST_STEP = 0.050
WARM_UP = 10


def choose_batch() -> int:
    """The smallest whose step is long enough for the target, since the cost weighs most there."""
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters())

    def seconds(batch: Sequence[torch.Tensor]) -> float:
        start = time.thread_time()  # The spare is loading PyTorch on the same cores.
        backward(model, batch)
        optimizer.step()
        return time.thread_time() - start

    size = 1
    while min(map(seconds, make_loader(size, 3))) < SHORTEST_STEP:
        size += 1 + size // 8
    largest = torch.tensor(size)
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return int(largest)


class Twin(Trainer):
    """Notes each step's time, and how much of it was not in the passes and the update."""

    def __init__(self, steps: int) -> None:
        super().__init__(steps)
        self.whole: list[float] = []
        self.outside: list[float] = []
        self._working = 0.0
        self._began = 0.0
        # PyTorch runs an optimizer's own hooks inside the global ones, which are protect's.
        self.optimizer.register_step_pre_hook(self._begin_work)
        self.optimizer.register_step_post_hook(self._end_work)

    def _begin_work(self, *_: Any) -> None:
        self._began = time.perf_counter()

    def _end_work(self, *_: Any) -> None:
        self._working += time.perf_counter() - self._began

    def work(self, batch: Sequence[torch.Tensor]) -> None:
        self._working = 0.0
        self._begin_work()
        backward(self.model, batch)
        self._end_work()
        self.update()

    def end_step(self, start: float) -> None:
        self.outside.append(time.perf_counter() - start - self._working)
        dist.barrier()  # Or a rank that is late would make the next twin's step long.
        self.whole.append(time.perf_counter() - start)

    def plain_step(self, batches: Iterator[Sequence[torch.Tensor]]) -> None:
        with without_global_hooks():
            start = time.perf_counter()
            self.work(next(batches))
            self.end_step(start)


@contextlib.contextmanager
def without_global_hooks() -> Iterator[None]:
    """`protect` hooks every optimizer of the process, and refuses one that it was not given."""
    with (
        mock.patch.dict(_global_optimizer_pre_hooks, clear=True),
        mock.patch.dict(_global_optimizer_post_hooks, clear=True),
    ):
        yield


def main(pairs: int, folder: Path) -> None:
    dist.init_process_group("standfast")
    size, steps, controls = choose_batch(), WARM_UP + pairs, (pairs + 1) // 2
    first, second = Twin(steps + controls), Twin(steps + controls)

    batches = iter(make_loader(size, steps))
    job = standfast.protect(model=first.model, optimizer=first.optimizer, scheduler=first.scheduler)
    start = time.perf_counter()
    for step, batch in job.steps(make_loader(size, steps), total=steps):
        with step:
            first.work(batch)
        first.end_step(start)
        if not step.committed:
            sys.exit(f"a fault hit step {step.index}")
        second.plain_step(batches)
        start = time.perf_counter()

    feeds = [(twin, iter(make_loader(size, controls))) for twin in (first, second)]
    for twin, batches in feeds * controls:
        twin.plain_step(batches)

    if not torch.equal(first.weights(), second.weights()):
        sys.exit("the protected model has other final weights than its twin")
    times = {
        "whole": [twin.whole[WARM_UP:steps] for twin in (first, second)],
        "outside": [twin.outside[WARM_UP:steps] for twin in (first, second)],
        "control": [twin.whole[steps:] for twin in (first, second)],
    }
    (folder / f"{dist.get_rank()}.json").write_text(json.dumps(times))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
