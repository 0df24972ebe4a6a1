"""A DDP run with many quick steps, in which rank 0 can ask things of the job."""

import argparse
import hashlib
import json

import torch
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler
from wishes import Wishes

import standfast

SAMPLES = 360

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, help="without it, the script sets none")
parser.add_argument("--backend", default="standfast")
parser.add_argument("--name")
parser.add_argument("--wishes", type=json.loads, default=[])
args = parser.parse_args()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(1, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)
        )
        self.tally = nn.Parameter(torch.zeros(SAMPLES))  # Its gradient marks the step's samples.

    def forward(self, samples):
        loss = self.layers(samples[:, None] / SAMPLES).square().mean()
        return loss + self.tally[samples].sum()


dist.init_process_group(args.backend)
if args.seed is not None:
    torch.manual_seed(args.seed + dist.get_rank())
order = torch.randint(1000, ())
dist.broadcast(order, 0)
dataset = range(SAMPLES)
loader = DataLoader(dataset, 2, sampler=DistributedSampler(dataset, seed=int(order)))
net = Net()
model = DistributedDataParallel(net)
optimizer = torch.optim.AdamW(model.parameters())
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
seen = torch.zeros(SAMPLES)

wishes = Wishes(args.name, args.wishes)
job = standfast.protect(model=model, optimizer=optimizer, scheduler=scheduler, seen=seen)
for step, samples in job.steps(loader, epochs=2):
    wishes.make(step)
    with step:
        optimizer.zero_grad()
        model(samples).backward()
        optimizer.step()
        scheduler.step()
        seen += net.tally.grad * dist.get_world_size()
    if step.committed:
        fields = [step.index, step.position, dist.get_world_size(), step.padding, samples.tolist()]
        report("step", [dist.get_rank(), *fields])

moments = [each for state in optimizer.state.values() for each in state.values()]
tensors = [*net.state_dict().values(), *moments, torch.rand(1)]
report("final", hashlib.sha256(b"".join(each.numpy().tobytes() for each in tensors)).hexdigest())
report("weight", net.layers[0].weight.tolist())
report("counted", net.layers[1].num_batches_tracked.item() - step.index)
report("seen", seen.tolist())
