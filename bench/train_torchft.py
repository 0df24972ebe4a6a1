"""The demo's training with torchft, for torchft_run.py. Each process is a replica group.

Survivors go on without a lost replica, so the run lasts until all have taken part in a step again.
The model and the data are those of examples/train.py, whose folder must be on PYTHONPATH.
"""

import argparse
import itertools
import os
from datetime import timedelta
from typing import Any

import torch
import torch.nn.functional as F
import torchft  # type: ignore[import-not-found]
from torch import nn
from torch._C._distributed_c10d import TCPStore
from torch.utils.data import DataLoader, DistributedSampler
from torchft.checkpointing.pg_transport import PGTransport  # type: ignore[import-not-found]
from torchft_settings import GLOO_TIMEOUT_MS, HEARTBEAT_MS
from train import BATCH, Transformer, fingerprint, make_dataset, read_text

LOOPBACK = "127.0.0.1"


def wait_for_all(replicas: int) -> None:
    """So that none misses the first steps. A restarted replica does not wait."""
    store = TCPStore(LOOPBACK, int(os.environ["MASTER_PORT"]))
    if store.add("ready", 1) == replicas:
        store.set("all ready", "")
    store.wait(["all ready"])


def make_manager(rank: int, replicas: int, store: TCPStore, parts: dict[str, Any]) -> Any:
    def load(saved: dict[str, Any]) -> None:
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    group = torchft.ProcessGroupGloo(timedelta(milliseconds=GLOO_TIMEOUT_MS))
    return torchft.Manager(
        pg=group,
        load_state_dict=load,
        state_dict=lambda: {name: part.state_dict() for name, part in parts.items()},
        min_replica_size=replicas - 1,
        rank=0,
        world_size=1,
        replica_id=f"replica{rank}",
        hostname=LOOPBACK,
        store_addr=LOOPBACK,
        store_port=store.port,
        heartbeat_interval=timedelta(milliseconds=HEARTBEAT_MS),
        checkpoint_transport=PGTransport(group, timedelta(seconds=10), torch.device("cpu")),
        init_sync=False,
    )


def average_gradients(model: nn.Module, manager: Any) -> None:
    """In one bucket, as DDP would. torchft's own wrapper raises if an allreduce fails."""
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    bucket = nn.utils.parameters_to_vector(gradients)
    manager.allreduce(bucket).wait()
    nn.utils.vector_to_parameters(bucket, gradients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True, help="the fewest to make")
    args = parser.parse_args()
    rank, replicas = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

    dataset, alphabet = make_dataset(read_text(None, 0))
    sampler: DistributedSampler[int] = DistributedSampler(dataset, replicas, rank)
    loader = DataLoader(dataset, BATCH, sampler=sampler, drop_last=True)
    torch.manual_seed(1000)  # Equal weights, in place of a first transfer.
    model = Transformer(alphabet)
    torch.manual_seed(1000 + rank)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}

    store = TCPStore(LOOPBACK, 0, is_master=True, wait_for_workers=False)
    manager = make_manager(rank, replicas, store, parts)
    wait_for_all(replicas)
    for inputs, targets in itertools.chain.from_iterable(itertools.repeat(loader)):
        manager.start_quorum()
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
        loss.backward()
        average_gradients(model, manager)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if manager.should_commit():
            optimizer.step()
            scheduler.step()
            if manager.current_step() >= args.steps and manager.num_participants() == replicas:
                break
    print(f"rank {rank} ends with hash {fingerprint(model, optimizer)}\n", end="", flush=True)
    manager.shutdown()


if __name__ == "__main__":
    main()
