"""Does ahead of a fault what a replacement would otherwise do on its way to its first step."""

import contextlib
import importlib
import sys

import torch
from torch import nn

from standfast import _streams
from standfast.torch._workers import host_streams

# What a script's first step would import. NumPy may be missing.
_LAZY_MODULES = ("numpy.random", "torch._dynamo", "torch.nn.parallel", "standfast.torch._training")


def preload() -> None:
    """For the process that spares are forked from, so it starts no thread and touches no GPU."""
    for name in _LAZY_MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def prepare_spare() -> None:
    """Gives a forked spare random streams of its own, as a new process has, and warms it up."""
    torch.default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    # A backward pass or an optimizer's step would start CUDA, before the script has chosen its
    # GPU. Counting them does not.
    if torch.cuda.device_count():
        return
    streams = host_streams()
    with _streams.borrowed(streams, dict.fromkeys(streams, 0)):
        _train_a_little()


def _train_a_little() -> None:
    """Maps in the common kernels' code, which a fork leaves unmapped, and fills caches."""
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(8, 16), layer, nn.Linear(16, 8))
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randint(8, (4, 4)))
    for (tokens,) in torch.utils.data.DataLoader(data, batch_size=2, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
