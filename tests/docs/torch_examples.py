"""The harnesses of the manual's PyTorch. Each is a job of two ranks, in the working folder.

The ranks are forked from this process, so that PyTorch is imported only once.
"""

import contextlib
import gc
import math
import os
import types
from pathlib import Path
from unittest import mock

import torch
import torch._dynamo  # An optimizer would import it in each rank.
import torch.distributed as dist
import torch.multiprocessing as mp
import torchdata.stateful_dataloader  # noqa: F401
from clusters import free_port
from python_examples import example
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, TensorDataset

import standfast

RANKS = 2
X = torch.linspace(-1, 1, 80).reshape(40, 2).sin()
Y = X.sum(1, keepdim=True)
LIBRARIES = {"contextlib": contextlib, "dist": dist, "math": math, "os": os, "torch": torch}
LIBRARIES["standfast"] = standfast
HARNESSES = []


def harness(function):
    HARNESSES.append(function)
    return function


class Net(nn.Module):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__()
        self.layers = self.blocks = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))

    def forward(self, x, y=None):
        return self.layers(x) if y is None else types.SimpleNamespace(loss=mse_loss(self(x), y))


def optimizing(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
    return {"model": model, "optimizer": optimizer, "scheduler": scheduler}


def the_usual(batch=10):
    data = TensorDataset(X, Y)
    sampler = DistributedSampler(data)
    reading = {"sampler": sampler, "loader": DataLoader(data, batch, sampler=sampler)}
    return {
        **LIBRARIES,
        **optimizing(DistributedDataParallel(Net())),
        **reading,
        "loss_fn": mse_loss,
    }


def loss_of(model):
    with torch.no_grad():
        return mse_loss(model(X), Y).item()


def assert_trained(model):
    assert loss_of(model) < loss_of(Net())


def train_a_step(names):
    names["optimizer"].zero_grad()
    mse_loss(names["model"](X), Y).backward()
    names["optimizer"].step()


def train_until_step_3(names):
    if names["step"].index == 3:
        names["job"].stop()
    train_a_step(names)


@harness
def readme():
    def fill_in(names):
        def stop_at_step_50(*_):
            if names["step"].index == 50:
                names["job"].stop()

        names.update(the_usual())
        names["model"].register_forward_pre_hook(stop_at_step_50)

    done = example("README.md", "standfast.protect", fill_in)
    assert done.step.index == 50
    assert_trained(done.model.module)


@harness
def from_a_plain_loop_to_a_protected_one_and_its_checkpoint():
    os.environ["STANDFAST_CHECKPOINT_DIR"] = folder = str(Path("saved").resolve())
    example("pytorch.md", "init_process_group", dist=dist)
    names = {"evaluate": loss_of, "print": lambda loss: None}
    before = example("pytorch.md", "for epoch in range", **names, **the_usual())
    after = example("pytorch.md", "def keep_best", **names, **the_usual())
    assert after.state["best"] == before.best < 1e-3

    dist.barrier()
    stored = example("checkpoints.md", "load_file", instead={"/shared/run1": folder})
    assert torch.equal(stored.weight, after.model.module.layers[0].weight)


@harness
def supervised_nccl():
    """It needs GPUs. Here no device is chosen, and the backend is Standfast's own."""
    with mock.patch("torch.cuda.set_device"):
        done = example(
            "gpus.md",
            "set_device",
            lambda names: names.update(the_usual()),
            train_until_step_3,
            instead={'"nccl"': '"standfast"'},
            **LIBRARIES,
        )
    assert_trained(done.model)


@harness
def accumulation():
    example("backend.md", "init_process_group")
    names = the_usual(batch=1)
    job = standfast.protect(model=names["model"], optimizer=names["optimizer"])
    done = example("loaders.md", "no_sync", job=job, **names)
    assert (done.step.index, done.step.last, len(done.batches)) == (8, True, 4)
    assert_trained(done.model)


class Numbers(IterableDataset):
    given = 0

    def __iter__(self):
        while True:
            self.given += 1
            yield self.given

    def state_dict(self):
        return {"given": self.given}

    def load_state_dict(self, state):
        self.given = state["given"]


@harness
def stream():
    dist.init_process_group("standfast")
    names = {**the_usual(), "stream_of_this_rank": Numbers()}
    done = example("loaders.md", "StatefulDataLoader(", train_until_step_3, **names)
    assert done.batch.tolist() == [*range(1, 33)]  # The first batch of the fourth worker.
    assert_trained(done.model)


@harness
def accelerate():
    from accelerate import Accelerator  # `protect` behaves otherwise once it is imported.

    epochs = []
    done = example(
        "loaders.md",
        "Accelerator(",
        Accelerator=Accelerator,
        loader=DataLoader([{"x": x, "y": y} for x, y in zip(X, Y, strict=True)]),
        evaluate_and_save=lambda step: epochs.append((step.epoch, step.index)),
        **optimizing(Net()),
        **LIBRARIES,
    )
    assert epochs == [(0, 2), (1, 5), (2, 8)]
    assert_trained(done.model)


@harness
def fsdp():
    dist.init_process_group("standfast")
    done = example(
        "parallelism.md", "fully_shard", fully_shard=fully_shard, model=Net(), **LIBRARIES
    )
    for step in done.job.steps(total=3):
        with step:
            train_a_step(vars(done))
    assert_trained(done.model)


@harness
def pipeline():
    dist.init_process_group("standfast")
    rank, losses = dist.get_rank(), []
    layers = Net().layers[rank]
    done = example(
        "parallelism.md",
        "PipelineStage(",
        PipelineStage=PipelineStage,
        Schedule1F1B=Schedule1F1B,
        layers=layers,
        rank=rank,
        world_size=RANKS,
        device=torch.device("cpu"),
        loss_fn=mse_loss,
        optimizer=optimizing(layers)["optimizer"],
        **LIBRARIES,
    )
    for step in done.job.steps(total=3):
        with step:
            done.optimizer.zero_grad()
            parts = []
            done.schedule.step(X) if rank == 0 else done.schedule.step(target=Y, losses=parts)
            done.optimizer.step()
        losses.append(sum(parts))
    assert rank == 0 or losses[-1] < losses[0]


def be_a_rank(rank, function, port):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), MASTER_PORT=str(port))
    function()
    dist.barrier()


def main():
    size = str(RANKS)
    os.environ.update(WORLD_SIZE=size, LOCAL_WORLD_SIZE=size, MASTER_ADDR="127.0.0.1")
    gc.freeze()  # A collection in a rank would copy every page of the imports.
    for function in HARNESSES:
        mp.start_processes(be_a_rank, (function, free_port()), RANKS, start_method="fork")
    gc.unfreeze()
    print("passed")


if __name__ == "__main__":
    main()
