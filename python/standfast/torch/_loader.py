"""Opens a DataLoader at any batch of any epoch, without loading the batches before it."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from standfast import _process, _streams
from standfast._batches import Batches, parts_of
from standfast.torch._tensors import TorchStream

GENERATOR = "PyTorch's generator"


def global_streams() -> dict[str, _streams.Stream]:
    return {**_streams.global_streams(), GENERATOR: TorchStream(torch.default_generator)}


def batches_of(loader: Any) -> Batches:
    streams = global_streams()
    generators = [getattr(part, "generator", None) for part in parts_of(loader)]
    distinct = {id(each): each for each in generators if isinstance(each, torch.Generator)}
    for number, generator in enumerate(distinct.values()):
        streams[f"the loader's generator {number}"] = TorchStream(generator)
    indexed = (
        isinstance(loader, DataLoader)
        and type(loader).__iter__ is DataLoader.__iter__
        and type(loader)._get_iterator is DataLoader._get_iterator
        and not isinstance(loader.dataset, IterableDataset)
    )
    return (_IndexedBatches if indexed else Batches)(loader, streams)


def _seed_worker(seed: int, indices: Any) -> Any:
    for stream in global_streams().values():
        stream.seed(seed)
    return indices


class _SeededIndices:
    """Arrives in a worker as plain indices, and seeds that worker's generators as it does.

    So a batch's augmentation does not depend on which worker loads it, or on what it loaded before.
    """

    def __init__(self, seed: int, indices: Any) -> None:
        self._arguments = (seed, indices)

    def __reduce__(self) -> tuple[Any, ...]:
        return _seed_worker, self._arguments


class _IndexedBatches(Batches):
    """Draws an epoch's indices from the sampler, and has a copy of the loader load those left."""

    def __init__(self, loader: Any, streams: Mapping[str, _streams.Stream]) -> None:
        super().__init__(loader, streams)
        self._remaining: list[Any] = []  # One list for good: persistent workers keep it.
        self._copy: Iterable[Any] = copy.copy(loader)
        sampler = "sampler" if loader.batch_sampler is None else "batch_sampler"
        # DataLoader refuses to have its sampler set in the usual way.
        vars(self._copy).update({sampler: self._remaining, "_iterator": None, "in_order": True})

    def open(self, epoch: int, first: int, end: int) -> Iterator[Any]:
        with self.seeded(epoch):
            self.set_epoch(epoch)
            indices = list(itertools.islice(self._loader._index_sampler, first, end))
            if self._loader.num_workers > 0:
                place = (self.origins[GENERATOR], _process.init().rank, epoch)
                indices = [
                    _SeededIndices(_streams.mix(*place, position), each)
                    for position, each in enumerate(indices, first)
                ]
            self._remaining[:] = indices
            return iter(self._copy)
