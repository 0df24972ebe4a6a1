"""A small DDP or FSDP2 run over a backend of the caller's choice. It can kill its own rank."""

import argparse
import hashlib
import os
import signal
import threading

import other_backend
import torch
import torch.distributed as dist
from python_jobs import await_spares, report
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.parallel import DistributedDataParallel

import standfast
from standfast.torch._moves import Move

parser = argparse.ArgumentParser()
parser.add_argument("--backend", default="gloo")
parser.add_argument("--device", default="cpu")
parser.add_argument("--fsdp", action="store_true")
parser.add_argument("--snapshot-every", type=int)
parser.add_argument("--die", nargs=3, action="append", default=[], metavar=("RANK", "STEP", "AT"))
parser.add_argument("--trick", nargs=3, action="append", default=[], metavar=("RANK", "STEP", "IS"))
parser.add_argument("--die-building", nargs=2, type=int, metavar=("RANK", "NUMBER"))
parser.add_argument("--halt", nargs=2, type=int, metavar=("RANK", "STEP"))
parser.add_argument("--await-spares", type=int, default=0)
args = parser.parse_args()

device = torch.device(args.device)
if device.type == "cuda":
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
dist.init_process_group(args.backend)
rank, size = dist.get_rank(), dist.get_world_size()
if args.die_building and args.die_building[0] == rank and not standfast.replaced():
    other_backend.fatal_build = args.die_building[1]
torch.manual_seed(0 if args.fsdp else rank)

# What a replacement can know only from the record.
rate = torch.tensor([0.003 * (1 + rank)], device=device)
dist.all_reduce(rate)
names = [None] * size
dist.all_gather_object(names, f"rank {rank}")
report("groups built before the loop", [standfast.replaced(), other_backend.built])


def first_time(*event):
    """True once in the job, whichever process holds the rank."""
    return standfast._process.membership().table.add(repr((rank, step.index, event)), 1) == 1


def reach(place):
    if [str(rank), str(step.index), place] in args.die and first_time(place):
        os.kill(os.getpid(), signal.SIGKILL)


def halt(move, group):
    """The others are inside their backend by now, and wait for this rank there."""
    report("halted")
    threading.Event().wait()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32))
        self.back = nn.Sequential(nn.Linear(32, 300), nn.Dropout(0.2), nn.Linear(300, 300))
        self.head = nn.Linear(300, 1)

    def forward(self, x):
        features = self.front(x)
        reach("forward")
        features.register_hook(lambda _: reach("backward"))  # Later buckets are on their way.
        return self.head(self.back(features).relu())


def pass_round(value):
    taken = torch.empty_like(value)
    sending = dist.isend(value, (rank + 1) % size)
    dist.recv(taken, (rank - 1) % size)
    sending.wait()
    return taken


def digest(tensors):
    local = (each.to_local() if hasattr(each, "to_local") else each for each in tensors)
    return hashlib.sha256(b"".join(t.detach().cpu().numpy().tobytes() for t in local)).hexdigest()


model = Net().to(device)
if args.fsdp:
    from torch.distributed.fsdp import fully_shard

    for part in (model.back, model):
        fully_shard(part, mesh=init_device_mesh(device.type, (size,)))
    torch.manual_seed(rank)
else:
    model = DistributedDataParallel(model, bucket_cap_mb=0.02)
optimizer = torch.optim.AdamW(model.parameters(), lr=rate.item())
state = {"loss": 0.0}

if args.await_spares:
    await_spares(args.await_spares)
job = standfast.protect(
    model=model, optimizer=optimizer, state=state, snapshot_every=args.snapshot_every
)
for step in job.steps(total=12):
    for who, when, trick in args.trick:
        if [who, when] == [str(rank), str(step.index)] and (trick == "rot" or first_time(trick)):
            other_backend.tricks.append(trick)
    if args.halt == [rank, step.index] and not standfast.replaced():
        Move.start = halt
    with step:
        optimizer.zero_grad()
        x = torch.randn(6, 8, device=device)
        loss = (model(pass_round(x) if size > 1 else x) - 1).square().mean()
        loss.backward()
        total = loss.detach().clone()
        dist.all_reduce(total)
        if step.disturbed:
            report("held back", total.isnan().item())
        state["loss"] += total.item()
        optimizer.step()
        reach("update")

moments = [each for entry in optimizer.state.values() for each in entry.values()]
report(
    "final",
    {
        "weights": digest(model.parameters()),
        "buffers": digest(model.buffers()),
        "optimizer": digest(moments),
        "generators": digest([torch.rand(2), torch.rand(2, device=device)]),
        "set-up": [rate.item(), names],
        "state": state,
    },
)
dist.barrier()
dist.destroy_process_group()
