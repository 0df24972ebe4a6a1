"""Trains and evaluates on loaders whose workers are meant to persist, and reports its bits."""

import random

import torch
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

import standfast


class Noise(IterableDataset):
    def __len__(self):
        return 6

    def __iter__(self):
        return (torch.randn(3) for _ in range(len(self)))


class Shuffled:
    def __iter__(self):
        return iter(random.sample(range(4), 4))


dist.init_process_group("standfast")
random.seed(dist.get_rank())
torch.manual_seed(dist.get_rank())
model = DistributedDataParallel(nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Linear(8, 1)))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
workers = {"batch_size": 2, "num_workers": 1, "persistent_workers": True}
table, generator = torch.arange(12.0).view(4, 3), torch.Generator().manual_seed(1)
held_out = [
    DataLoader(table, shuffle=True, **workers),
    DataLoader(table, shuffle=True, generator=generator, **workers),
    DataLoader(table, sampler=Shuffled(), **workers),
    DataLoader(Noise(), **workers),
    StatefulDataLoader(Noise(), **workers),
]
state = {"metrics": []}


def evaluate(step):
    with torch.no_grad():
        state["metrics"].append([model.module(x).sum().item() for each in held_out for x in each])
    get_state_dict(model, optimizer)  # It steps an optimizer that has no state.


job = standfast.protect(model=model, optimizer=optimizer, state=state, generator=generator)
job.after(evaluate, every="epoch")
for step, x in job.steps(DataLoader(Noise(), **workers), epochs=3):
    with step:
        model(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
report("final", [state["metrics"], [each.tolist() for each in model.parameters()]])
