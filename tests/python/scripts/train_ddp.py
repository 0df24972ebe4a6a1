"""A small DDP run that reports each step and hashes of all its state. It can kill its own rank."""

import argparse
import hashlib
import os
import random
import signal

import numpy as np
import torch
import torch.distributed as dist
from python_jobs import await_spares, report
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader, Dataset, DistributedSampler

import standfast

parser = argparse.ArgumentParser()
parser.add_argument("--elaborate", action="store_true", help="use most options of a real script")
parser.add_argument("--die", nargs=3, action="append", default=[], metavar=("RANK", "STEP", "AT"))
parser.add_argument("--fresh-name", action="store_true", help="broadcast a name with the pid in it")
parser.add_argument("--await-spares", type=int, default=0)
args = parser.parse_args()

dist.init_process_group("standfast")
rank = dist.get_rank()
for seed in (random.seed, np.random.seed, torch.manual_seed):
    seed(rank)

settings = [{"name": os.getpid() if args.fresh_name else "run", "rate": 0.01 * (1 + rank)}]
dist.broadcast_object_list(settings, src=0)


def reach(place):
    """A rank's first holder dies here if asked to."""
    if [str(rank), str(step.index), place] in args.die and not standfast.replaced():
        os.kill(os.getpid(), signal.SIGKILL)


class Augmented(Dataset):
    """Five batches for each rank."""

    def __len__(self):
        return 20 if args.elaborate else 20 * dist.get_world_size()

    def __getitem__(self, index):
        state["loaded"] += 1
        noise = torch.randn(3, 4, 4) * random.random() + np.random.rand()
        return noise + index / 20, index % 3


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten())
        self.back = nn.Sequential(nn.Linear(32, 600), nn.Dropout(0.2), nn.Linear(600, 600))
        self.head = nn.Linear(600, 3)
        self.rare = nn.Linear(3, 3) if args.elaborate else None

    def forward(self, images):
        features = self.front(images)
        if features.requires_grad:  # By then the later layers' buckets are on their way.
            features.register_hook(lambda _: reach("backward"))
        logits = self.head(self.back(features).relu())
        return self.rare(logits) if self.rare and step.index % 7 == 1 else logits


def plain_step(images, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    state["loss"] += loss.item()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
    optimizer.step()
    reach("scheduler")
    scheduler.step()


def elaborate_step(images, labels):
    with model.no_sync():
        scaler.scale(nn.functional.cross_entropy(model(images[:2]), labels[:2])).backward()
    loss = nn.functional.cross_entropy(model(images[2:]), labels[2:])
    scaler.scale(loss).backward()
    state["loss"] += loss.item()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    reach("scheduler")
    scaler.update()
    scheduler.step()
    optimizer.zero_grad(set_to_none=False)
    average.update_parameters(model.module.head)


def digest(value):
    def flatten(value):
        if isinstance(value, torch.Tensor):
            return hashlib.sha256(value.numpy().tobytes()).hexdigest()
        if isinstance(value, dict):
            return {key: flatten(item) for key, item in value.items()}
        return [flatten(item) for item in value] if isinstance(value, list | tuple) else value

    return hashlib.sha256(repr(flatten(value)).encode()).hexdigest()


state = {"loss": 0.0, "loaded": 0}
net = Net().to(memory_format=torch.channels_last)
# A parameter that is larger than the record of set-up collectives may be.
net.frozen = nn.Parameter(torch.rand(5_000_000), requires_grad=False)
model = DistributedDataParallel(net, bucket_cap_mb=0.05, find_unused_parameters=args.elaborate)
optimizer = torch.optim.AdamW(model.parameters(), lr=settings[0]["rate"])
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda index: 0.9**index)
pieces = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
if args.elaborate:
    loader = DataLoader(Augmented(), 4, shuffle=True, num_workers=2, persistent_workers=True)
    scaler = pieces["scaler"] = torch.GradScaler("cpu", growth_interval=3)
    average = pieces["average"] = AveragedModel(net.head)
else:
    loader = DataLoader(Augmented(), 4, sampler=DistributedSampler(Augmented()))

await_spares(args.await_spares)
job = standfast.protect(**pieces, state=state)
for step, (images, labels) in job.steps(loader, epochs=3):
    report("began", step.index)
    with step:
        (elaborate_step if args.elaborate else plain_step)(images, labels)
    if step.committed:
        report("committed", step.index)

final = {name: digest(piece.state_dict()) for name, piece in pieces.items()}
generators = digest([random.random(), np.random.rand(), torch.rand(1)])
report("final", {**final, "state": state, "generators": generators})
