"""Trains and evaluates on loaders whose workers are meant to persist, and reports its bits."""

import torch
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset

import standfast


class Noise(IterableDataset):
    def __len__(self):
        return 6

    def __iter__(self):
        return (torch.randn(3) for _ in range(len(self)))


dist.init_process_group("standfast")
torch.manual_seed(dist.get_rank())
model = DistributedDataParallel(nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Linear(8, 1)))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
workers = {"batch_size": 2, "num_workers": 1, "persistent_workers": True}
held_out = DataLoader(torch.arange(12.0).view(4, 3), shuffle=True, **workers)
state = {"metrics": []}


def evaluate(step):
    with torch.no_grad():
        state["metrics"].append([model.module(x).sum().item() for x in held_out])
    get_state_dict(model, optimizer)  # It steps an optimizer that has no state.


job = standfast.protect(model=model, optimizer=optimizer, state=state)
job.after(evaluate, every="epoch")
for step, x in job.steps(DataLoader(Noise(), **workers), epochs=3):
    with step:
        model(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
report("final", [state["metrics"], [each.tolist() for each in model.parameters()]])
