"""Trains a style of parallel_styles.py under `protect`, and then again in a plain loop.

It reports hashes of all state after each. Only the first loop has faults.
"""

import argparse
import hashlib
import os
import random
import signal
import time
import types
import warnings
from pathlib import Path

import parallel_styles
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from python_jobs import DEADLINE, report

import standfast
from standfast.torch._dtensors import local
from standfast.torch._pipelines import modules_of

parser = argparse.ArgumentParser()
parser.add_argument("style")
parser.add_argument("folder", type=Path)
parser.add_argument("--steps", type=int, default=8)
parser.add_argument("--die", nargs="*", default=[], metavar="RANK:STEP:MOMENT")
parser.add_argument("--wait-at", metavar="RANK:STEP:MOMENT", help="for the file `go`")
parser.add_argument("--evaluate", action="store_true", help="and save, every other step")
args = parser.parse_args()

dist.init_process_group("standfast")
rank = dist.get_rank()
index = None  # Of the protected loop's step.
visits = {}


def reach(moment):
    """A pass comes by once for each block, and a fault strikes at the second, once in the job."""
    here = f"{rank}:{index}:{moment}"
    visits[here] = visits.get(here, 0) + 1
    if visits[here] < (2 if moment.endswith(("forward", "backward")) else 1):
        return
    if here in args.die and not (args.folder / here).exists():
        (args.folder / here).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if here == args.wait_at:
        report("waiting")
        deadline = time.monotonic() + DEADLINE
        while not (args.folder / "go").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)


class DyingWriter(dcp.FileSystemWriter):
    def finish(self, *arguments, **keywords):
        reach("save")
        super().finish(*arguments, **keywords)


def build():
    torch.manual_seed(rank)
    trainee = getattr(parallel_styles, args.style)()
    torch.manual_seed(100 + trainee.seed)
    random.seed(trainee.seed)
    trainee.pieces.setdefault("state", {})["metrics"] = []
    if args.evaluate:
        optimizer = trainee.pieces["optimizer"]
        # No metric counts as better than the first.
        trainee.pieces["plateau"] = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, patience=0, threshold=1e9, threshold_mode="abs"
        )
    return trainee


def model_of(trainee):
    (model,) = (each for each in trainee.pieces.values() if isinstance(each, torch.nn.Module))
    return model


def evaluate(trainee, step, folder, stop):
    model = model_of(trainee)
    metrics = trainee.pieces["state"]["metrics"]
    parallel_styles.Moments.reach = lambda moment: reach(f"evaluation {moment}")
    try:
        was_training = model.training
        model.eval()
        with torch.no_grad():
            metric = trainee.evaluate() + trainee.evaluate()
        model.train(was_training)
    finally:
        parallel_styles.Moments.reach = reach
    dist.all_reduce(metric)
    probe = torch.zeros(1, requires_grad=True)
    (probe * metric).backward()
    torch.optim.SGD([probe], 1.0).step()
    metrics.append(-probe.item())
    trainee.pieces["plateau"].step(metrics[-1])
    if args.style == "zero":
        reach("gather")
        trainee.pieces["optimizer"].consolidate_state_dict()
    if not args.style.startswith("pipeline"):
        save(model, folder / f"step-{step.index}")
    if len(metrics) == 3 and rank == 0:
        stop()


def weights_of(model):
    return {name: each for name, each in model.state_dict().items() if "norm." not in name}


def load_newest(trainee, folder):
    """Only a replacement finds one, so it must not need the other ranks."""
    if indices := sorted(folder.glob("*/.metadata")):
        warnings.filterwarnings("ignore", "torch.distributed is disabled")  # By `no_dist`.
        dcp.load(weights_of(model_of(trainee)), checkpoint_id=indices[-1].parent, no_dist=True)
        report("loaded")


def save(model, path):
    weights = weights_of(model)
    dcp.save(weights, storage_writer=DyingWriter(path))
    whole = {}
    for name, each in weights.items():
        whole[name] = each.full_tensor() if hasattr(each, "full_tensor") else each
        reach("gather")
    if rank == 0:
        torch.save({name: each.clone() for name, each in whole.items()}, path / "whole.pt")


def flattened(value):
    if isinstance(value, torch.Tensor):
        data = local(value).detach().cpu().flatten().view(torch.uint8).numpy().tobytes()
        return hashlib.sha256(data).hexdigest(), str(getattr(value, "placements", ""))
    if isinstance(value, dict):
        return sorted((str(key), flattened(item)) for key, item in value.items())
    return [flattened(item) for item in value] if isinstance(value, list | tuple) else value


def hashes(trainee):
    found = {"generators": [random.random(), torch.rand(1)]}
    for name, piece in trainee.pieces.items():
        if modules := modules_of(piece):
            found[name] = torch.nn.ModuleDict(modules).state_dict()
        elif name != "state":
            found[name] = getattr(piece, "optim", piece).state_dict()
    weights = [each for piece in trainee.pieces.values() for each in parameters(piece)]
    assert weights and all(local(each).isfinite().all() for each in weights)
    digests = {k: hashlib.sha256(repr(flattened(v)).encode()).hexdigest() for k, v in found.items()}
    return {**digests, "metrics": trainee.pieces["state"]["metrics"]}


def parameters(piece):
    return [each for group in getattr(piece, "param_groups", ()) for each in group["params"]]


def protected():
    global index
    trainee = build()
    load_newest(trainee, args.folder / "protected")
    job = standfast.protect(**trainee.pieces)

    def after(step):
        global index
        index = step.index
        evaluate(trainee, step, args.folder / "protected", job.stop)

    if args.evaluate:
        job.after(after, every=2)
    for step in job.steps(total=args.steps):
        index, parallel_styles.Moments.step = step.index, step
        with step:
            trainee.step()
        if step.committed:
            report("committed", step.index)
    index = parallel_styles.Moments.step = None
    report("protected", hashes(trainee))
    report("losses", trainee.pieces["state"].get("losses"))


def plain():
    def stop():
        stopping[0] = 1

    trainee, stopping = build(), torch.zeros(1)
    for number in range(args.steps):
        trainee.step()
        if args.evaluate and number % 2 == 1:
            evaluate(trainee, types.SimpleNamespace(index=number), args.folder / "plain", stop)
            dist.all_reduce(stopping)
            if stopping.item():
                break
    report("plain", hashes(trainee))


parallel_styles.Moments.reach = reach
protected()
parallel_styles.Moments.is_plain = True
plain()
