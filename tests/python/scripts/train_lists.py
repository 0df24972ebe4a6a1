"""DDP with accumulation, over a stream or a table, with workers that augment at random."""

import argparse
import contextlib
import hashlib
import json
import multiprocessing
import os
import random
import subprocess
import time

import numpy as np
import torch
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DistributedSampler, IterableDataset, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader
from wishes import Wishes

import standfast

parser = argparse.ArgumentParser()
parser.add_argument("--table", type=int, help="so many samples, in place of the stream")
parser.add_argument("--drain", type=int, help="the step in which SIGTERM reaches workers too")
parser.add_argument("--name")
parser.add_argument("--wishes", type=json.loads, default=[])
args = parser.parse_args()


def sample(number):
    return number, torch.randn(4) * random.random() + np.random.rand()


class Stream(IterableDataset):
    """Each worker of each rank has a part of another length."""

    next = 0

    def state_dict(self):
        return {"next": self.next}

    def load_state_dict(self, saved):
        self.next = saved["next"]

    def __iter__(self):
        part = 2 * rank + get_worker_info().id
        while self.next < [3, 9, 12, 5][part]:
            self.next += 1
            yield sample(100 * part + self.next - 1)
        self.next = 0


class Table:
    def __len__(self):
        return args.table

    def __getitem__(self, index):
        return sample(index)


def drain():
    """As a scheduler does it: from another process, to the agent, a rank and its workers."""
    workers = [child.pid for child in multiprocessing.active_children()]
    report("signalled workers", len(workers))
    pids = " ".join(map(str, [*workers, os.getpid(), os.getppid()]))
    subprocess.run(["sh", "-c", f"kill -TERM {pids}"], check=True)
    while '"draining"' not in open(os.environ["TEST_EVENTS"]).read():  # noqa: SIM115
        time.sleep(0.02)


dist.init_process_group("standfast")
rank = dist.get_rank()
for seed in (random.seed, np.random.seed, torch.manual_seed):
    seed(rank)
if args.table:
    loader = StatefulDataLoader(Table(), 2, sampler=DistributedSampler(Table()), num_workers=1)
else:
    loader = StatefulDataLoader(Stream(), 2, num_workers=2, persistent_workers=True)
model = DistributedDataParallel(nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 1)))
optimizer = torch.optim.AdamW(model.parameters())
state = {"ends": []}

wishes = Wishes(args.name, args.wishes)
job = standfast.protect(model=model, optimizer=optimizer, loader=loader, state=state)
job.after(lambda step: state["ends"].append(step.epoch), every="epoch")
for step, batches in job.steps(loader, epochs=3, batches=2):
    wishes.make(step)
    with step:
        if (rank, step.index) == (1, args.drain):
            drain()
        optimizer.zero_grad()
        for number, (_, inputs) in enumerate(batches, 1):
            with contextlib.nullcontext() if number == len(batches) else model.no_sync():
                (model(inputs).square().mean() / len(batches)).backward()
        optimizer.step()
    if step.committed and not step.padding:
        numbers = [each.tolist() for each, _ in batches]
        report("step", [step.position + dist.get_rank(), dist.get_world_size(), numbers])

weights = b"".join(each.detach().numpy().tobytes() for each in model.parameters())
report("final", [hashlib.sha256(weights).hexdigest(), state["ends"]])
