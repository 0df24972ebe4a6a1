"""The training that `torch` and `protect` time: a transformer of 0.9 million parameters."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

ALPHABET = 256
CONTEXT = 32
WIDTH = 128
LAYERS = 4


def make_model() -> nn.Module:
    """Always with the same weights. It has no dropout, so equal batches give equal bits."""
    torch.manual_seed(0)
    layers = [
        nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
        for _ in range(LAYERS)
    ]
    return nn.Sequential(nn.Embedding(ALPHABET, WIDTH), *layers, nn.Linear(WIDTH, ALPHABET))


def make_loader(batch: int, steps: int) -> DataLoader[tuple[torch.Tensor, ...]]:
    """One epoch has `steps` batches on each rank, and always the same ones."""
    shape = (torch.distributed.get_world_size() * batch * steps, CONTEXT)
    tokens = torch.randint(ALPHABET, shape, generator=torch.Generator().manual_seed(0))
    dataset = TensorDataset(tokens, tokens.roll(1, 1))
    return DataLoader(dataset, batch, sampler=DistributedSampler(dataset))


def backward(model: nn.Module, batch: Sequence[torch.Tensor]) -> None:
    inputs, targets = batch
    model.zero_grad()
    F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten()).backward()


class Trainer:
    def __init__(self, steps: int) -> None:
        self.model = DistributedDataParallel(make_model())
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, steps)

    def update(self) -> None:
        self.optimizer.step()
        self.scheduler.step()

    def weights(self) -> torch.Tensor:
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()
