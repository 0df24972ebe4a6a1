"""Opens a DataLoader at any batch of any epoch, without loading the batches before it."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from standfast import _process, _streams
from standfast._batches import Batches, Undealable, parts_of
from standfast.torch._tensors import TorchStream

GENERATOR = "PyTorch's generator"
_SAMPLER = "the sampler's seed"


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
        self._rank = _process.init().rank if loader.num_workers > 0 else 0  # It seeds them.
        self._batcher = loader.batch_sampler
        self._sampler = getattr(self._batcher, "sampler", loader.sampler)
        if isinstance(self._sampler, DistributedSampler):
            self.origins[_SAMPLER] = int(self._sampler.seed)
        self._copy: Iterable[Any] = copy.copy(loader)
        sampler = "sampler" if loader.batch_sampler is None else "batch_sampler"
        # DataLoader refuses to have its sampler set in the usual way.
        vars(self._copy).update({sampler: self._remaining, "_iterator": None, "in_order": True})

    def set_epoch(self, epoch: int) -> None:
        if isinstance(self._sampler, DistributedSampler):
            self._sampler.seed = self.origins.get(_SAMPLER, self._sampler.seed)
        super().set_epoch(epoch)

    def open(self, epoch: int, first: int, end: int) -> Iterator[Any]:
        with self.seeded(epoch):
            self.set_epoch(epoch)
            indices = itertools.islice(self._loader._index_sampler, first, end)
            return self._load(epoch, [(self._rank, *each) for each in enumerate(indices, first)])

    def deal(self, position: int, stride: int, end: int, ranks: int) -> Any:
        epoch, first = divmod(position, self.length * ranks)
        if first < stride or (position, stride) != self._next:
            self.require_dealable(ranks)
            self.close()
            wanted = range(first, min(self.length * ranks, first + end - position), stride)
            with self.seeded(epoch):
                self.set_epoch(epoch)
                self._iterator = self._load(epoch, self._indices_at(wanted, ranks))
        self._next = position + stride, stride
        return self._take(first // ranks)

    def require_dealable(self, ranks: int) -> None:
        if self._batcher is not None and type(self._batcher).__iter__ is not BatchSampler.__iter__:
            raise Undealable("its batch sampler is not a plain BatchSampler")
        if getattr(type(self._sampler), "__iter__", None) is not DistributedSampler.__iter__:
            raise Undealable("its sampler is not a plain DistributedSampler")
        if self._sampler.num_replicas != ranks:
            raise Undealable(f"its sampler is not for all {ranks} ranks")

    def _indices_at(self, positions: range, ranks: int) -> list[tuple[int, int, Any]]:
        """A DistributedSampler gives rank r the samples r, r + ranks and so on of one order."""
        alone = copy.copy(self._sampler)
        alone.rank, alone.num_replicas, alone.num_samples = 0, 1, alone.total_size
        order = list(alone)
        span = ranks * (1 if self._batcher is None else self._batcher.batch_size)
        found = []
        for number, rank in (divmod(position, ranks) for position in positions):
            samples = order[number * span + rank : (number + 1) * span : ranks]
            found.append((rank, number, samples[0] if self._batcher is None else samples))
        return found

    def _load(self, epoch: int, batches: list[tuple[int, int, Any]]) -> Iterator[Any]:
        """Each batch is its rank, its number and its indices."""
        self._remaining[:] = [
            _SeededIndices(_streams.mix(self.origins[GENERATOR], rank, epoch, number), indices)
            if self._loader.num_workers > 0
            else indices
            for rank, number, indices in batches
        ]
        return iter(self._copy)
