"""The demo's training as it is done without Standfast: torchrun, Gloo and periodic checkpoints.

The model and the data are those of examples/train.py, whose folder must be on PYTHONPATH.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from train import BATCH, Transformer, fingerprint, make_dataset, read_text


def batches_from(dataset: TensorDataset, start: int) -> Iterator[list[torch.Tensor]]:
    """Goes round the data without end. The batches before `start` are skipped, not loaded."""
    sampler: DistributedSampler[int] = DistributedSampler(dataset)
    first_epoch, done = divmod(start, len(sampler) // BATCH)
    for epoch in itertools.count(first_epoch):
        sampler.set_epoch(epoch)
        yield from DataLoader(dataset, BATCH, sampler=list(sampler)[done * BATCH :], drop_last=True)
        done = 0


def save(path: Path, step: int, parts: dict[str, Any]) -> None:
    draft = path.with_suffix(".draft")
    torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, draft)
    draft.replace(path)


def resume(path: Path, parts: dict[str, Any]) -> int:
    """Returns the step to go on from."""
    if not path.exists():
        return 0
    saved = torch.load(path, weights_only=True)
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    return int(saved["step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--every", type=int, required=True, help="steps between checkpoints")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    torch.manual_seed(1000 + dist.get_rank())
    dataset, alphabet = make_dataset(read_text(None, 0))
    model = DistributedDataParallel(Transformer(alphabet))
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}

    start = resume(args.checkpoint, parts)
    batches = batches_from(dataset, start)
    for step in range(start, args.steps):
        inputs, targets = next(batches)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        if (step + 1) % args.every == 0 and dist.get_rank() == 0:
            save(args.checkpoint, step + 1, parts)
    # One write, since torchrun does not keep the ranks' lines apart.
    print(f"rank {dist.get_rank()} ends with hash {fingerprint(model, optimizer)}\n", end="")
    dist.barrier()  # A rank that closed its connections first would fail the others' last step.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
