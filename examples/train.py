"""Trains a small character-level transformer with DDP, and survives the loss of any rank.

    standfast run -n 4 --spares 1 examples/train.py [--text FILE]

The lines marked "Standfast" are all that sets it apart from a script for torchrun.
"""

import argparse
import hashlib
import sys
from collections import deque
from pathlib import Path
from pydoc_data.topics import topics

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import standfast

CONTEXT = 32
WIDTH = 64
BATCH = 8


class Transformer(nn.Module):
    def __init__(self, alphabet: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(alphabet, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, 4, 4 * WIDTH, dropout=0.1, batch_first=True, norm_first=True
            )
            for _ in range(2)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, alphabet))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        hidden = self.characters(tokens) + self.positions.weight
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        logits: torch.Tensor = self.head(hidden)
        return logits


def read_text(path: Path | None, shortest: int) -> str:
    """The file's text, or else the language reference that comes with Python."""
    if path is None:
        return "".join(topics.values())
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}")
    except UnicodeDecodeError:
        sys.exit(f"cannot read {path}: it is not UTF-8 text")
    if len(text) < shortest:
        sys.exit(f"{path} is too short: it has {len(text)} characters, and {shortest} are needed")
    return text


def make_dataset(text: str) -> tuple[TensorDataset, int]:
    """Pieces of the text, each with the characters that follow its own; and the alphabet's size."""
    codes = torch.frombuffer(bytearray(text, "utf-32-le"), dtype=torch.int32)
    used = torch.bincount(codes) > 0
    tokens = (used.cumsum(0) - 1).index_select(0, codes)
    pieces = tokens.unfold(0, CONTEXT + 1, CONTEXT)
    return TensorDataset(pieces[:, :-1], pieces[:, 1:]), int(used.sum())


def fingerprint(model: nn.Module, optimizer: torch.optim.Optimizer) -> str:
    digest = hashlib.sha256()
    for parameter in model.parameters():
        for tensor in (parameter, *optimizer.state[parameter].values()):
            digest.update(tensor.detach().numpy().tobytes())
    return digest.hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a character-level transformer.")
    parser.add_argument("--text", type=Path, help="a UTF-8 file to train on")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--lr", type=float, default=5e-3)
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be 1 or more")

    dist.init_process_group("standfast")  # Standfast
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(1000 + rank)

    dataset, alphabet = make_dataset(read_text(args.text, size * BATCH * CONTEXT + 1))
    loader = DataLoader(dataset, BATCH, sampler=DistributedSampler(dataset), drop_last=True)
    model = DistributedDataParallel(Transformer(alphabet))
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    recent: deque[float] = deque(maxlen=20)

    job = standfast.protect(  # Standfast
        model=model, optimizer=optimizer, scheduler=scheduler, state={"recent": recent}
    )
    for step, (inputs, targets) in job.steps(loader, total=args.steps):  # Standfast
        with step:  # Standfast
            optimizer.zero_grad()
            loss = F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
            loss.backward()
            recent.append(loss.item())
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
        due = step.index % 20 == 0 or step.index == args.steps - 1
        if step.committed and due and rank == 0:  # Standfast
            print(f"step {step.index:4}  loss {sum(recent) / len(recent):.4f}", flush=True)

    print(f"rank {rank} ends with hash {fingerprint(model, optimizer)}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
