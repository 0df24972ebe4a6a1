"""Opens a DataLoader at any batch of any epoch, without loading the batches before it."""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from standfast import _bookmarks, _process, _streams
from standfast._arrays import ArrayKind
from standfast._batches import Batches, Undealable, parts_of
from standfast._checks import derives_from, has_state
from standfast.torch._stateful_loader import StatefulBatches
from standfast.torch._tensors import TorchStream
from standfast.torch._workers import GENERATOR, SeededIndices, host_streams

#: Begins the name, in `origins`, of whatever in a loader decides the order of its samples.
ORDER = ("the loader's generator", "the sampler's seed")


def batches_of(loader: Any, kinds: Sequence[ArrayKind] = ()) -> Batches:
    """`kinds` are those of the arrays that a loader's state may have."""
    parts = parts_of(loader)
    found = [getattr(part, "generator", None) for part in parts]
    distinct = {id(each): each for each in found if isinstance(each, torch.Generator)}
    generators = {
        f"{ORDER[0]} {number}": TorchStream(each) for number, each in enumerate(distinct.values())
    }
    batches: Batches
    if _is_indexed(loader):
        batches = _IndexedBatches(loader, {**host_streams(), **generators})
    elif derives_from(type(loader), "StatefulDataLoader"):
        batches = StatefulBatches(loader, host_streams(), kinds, generators)
    else:
        if isinstance(loader, DataLoader):  # Or its workers' generators would carry on.
            vars(loader).update(persistent_workers=False, in_order=True, _iterator=None)
        batches = _bookmarks.batches_of(loader, {**host_streams(), **generators}, kinds)
    for part in parts:
        if isinstance(part, DistributedSampler):
            batches.keep_seed(ORDER[1], part, "seed")
    return batches


def _is_stock(value: object, *methods: str) -> bool:
    """Whether these methods of it are PyTorch's or torchdata's own."""
    modules = [getattr(getattr(type(value), name, None), "__module__", "") for name in methods]
    return all(module.startswith(("torch.", "torchdata.")) for module in modules)


def _is_indexed(loader: Any) -> bool:
    """Whether its batches are those that a plain DataLoader would make of its sampler's indices."""
    if not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
        return False
    if not _is_stock(loader, "__iter__", "_get_iterator"):
        return False
    # The state of a stock sampler says only how far it is.
    samplers = [part for part in parts_of(loader)[1:] if part is not loader.dataset]
    return not has_state(loader) or (
        not has_state(loader.dataset)
        and all(_is_stock(sampler, "__iter__") for sampler in samplers)
    )


class _IndexedBatches(Batches):
    """Draws an epoch's indices from the sampler, and has a copy of the loader load those left."""

    def __init__(self, loader: Any, streams: Mapping[str, _streams.Stream]) -> None:
        super().__init__(loader, streams)
        self._remaining: list[Any] = []  # One list for good: persistent workers keep it.
        self._rank = _process.init().rank if loader.num_workers > 0 else 0  # It seeds them.
        self._batcher = loader.batch_sampler
        self._sampler = getattr(self._batcher, "sampler", loader.sampler)
        self._copy: DataLoader[Any] = object.__new__(DataLoader)
        sampler = "sampler" if loader.batch_sampler is None else "batch_sampler"
        # DataLoader refuses to have its sampler set in the usual way.
        vars(self._copy).update(vars(loader), _iterator=None, in_order=True)
        vars(self._copy)[sampler] = self._remaining
        if hasattr(loader.dataset, "set_epoch"):  # That reaches only workers that start after it.
            vars(self._copy).update(persistent_workers=False)

    def open(self, epoch: int, first: int, end: int) -> Iterator[Any]:
        with self.seeded(epoch):
            self.set_epoch(epoch)
            indices = itertools.islice(self._loader._index_sampler, first, end)
            return self._load(epoch, [(self._rank, *each) for each in enumerate(indices, first)])

    def deal(self, position: int, stride: int, end: int, ranks: int) -> Any:
        epoch, first = divmod(position, self.steps * ranks)
        if first < stride or (position, stride) != self._next:
            self.require_dealable(ranks)
            self.close()
            wanted = range(first, min(self.steps * ranks, first + end - position), stride)
            with self.seeded(epoch):
                self.set_epoch(epoch)
                self._iterator = self._load(epoch, self._indices_at(wanted, ranks))
        self._next = position + stride, stride
        numbers = self.numbers(first // ranks)
        return self.item([self._take(each) for each in numbers], numbers.stop == self.length)

    def require_dealable(self, ranks: int) -> None:
        if self._batcher is not None and not _is_stock(self._batcher, "__iter__"):
            raise Undealable("its batch sampler is not a plain BatchSampler")
        if not (
            isinstance(self._sampler, DistributedSampler) and _is_stock(self._sampler, "__iter__")
        ):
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
        for step, rank in (divmod(position, ranks) for position in positions):
            for number in self.numbers(step):
                samples = order[number * span + rank : (number + 1) * span : ranks]
                found.append((rank, number, samples[0] if self._batcher is None else samples))
        return found

    def _load(self, epoch: int, batches: list[tuple[int, int, Any]]) -> Iterator[Any]:
        """Each batch is its rank, its number and its indices."""
        self._remaining[:] = [
            SeededIndices(_streams.mix(self.origins[GENERATOR], rank, epoch, number), indices)
            if self._loader.num_workers > 0
            else indices
            for rank, number, indices in batches
        ]
        return iter(self._copy)
