"""The demo's training under `protect`, with FSDP2 in place of DDP.

The model and the data are those of examples/train.py, whose folder must be on PYTHONPATH.
"""

import argparse
import hashlib

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.utils.data import DataLoader, DistributedSampler
from train import BATCH, Transformer, make_dataset, read_text

import standfast


def fingerprint(model: nn.Module, optimizer: torch.optim.Optimizer) -> str:
    """Of this rank's shards."""
    digest = hashlib.sha256()
    for parameter in model.parameters():
        for tensor in (parameter, *optimizer.state[parameter].values()):
            local = tensor.to_local() if isinstance(tensor, DTensor) else tensor
            digest.update(local.detach().numpy().tobytes())
    return digest.hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    args = parser.parse_args()

    dist.init_process_group("standfast")
    dataset, alphabet = make_dataset(read_text(None, 0))
    loader = DataLoader(dataset, BATCH, sampler=DistributedSampler(dataset), drop_last=True)
    torch.manual_seed(1000)  # FSDP2 broadcasts no weights.
    model = Transformer(alphabet)
    torch.manual_seed(1000 + dist.get_rank())
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for module in (*model.layers, model):
        fully_shard(module, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)

    job = standfast.protect(model=model, optimizer=optimizer, scheduler=scheduler)
    for step, (inputs, targets) in job.steps(loader, total=args.steps):
        with step:
            optimizer.zero_grad()
            F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
    print(f"rank {dist.get_rank()} ends with hash {fingerprint(model, optimizer)}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
