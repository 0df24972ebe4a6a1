"""What runs in a DataLoader's workers: seeding each batch, and outliving a drain's signal."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, _DatasetKind
from torch.utils.data._utils import signal_handling

from standfast import _native, _streams
from standfast.torch._tensors import TorchStream

GENERATOR = "PyTorch's generator"


def host_streams() -> dict[str, _streams.Stream]:
    return {**_streams.global_streams(), GENERATOR: TorchStream(torch.default_generator)}


def _seed(seed: int, indices: Any = None) -> Any:
    # With one seed, NumPy and PyTorch would draw the same words.
    for name, stream in host_streams().items():
        stream.seed(_streams.mix(seed, *name.encode()))
    return indices


class SeededIndices:
    """Arrives in a worker as plain indices, and seeds that worker's generators as it does.

    So a batch's augmentation does not depend on which worker loads it, or on what it loaded before.
    """

    def __init__(self, seed: int, indices: Any) -> None:
        self._arguments = (seed, indices)

    def __reduce__(self) -> tuple[Any, ...]:
        return _seed, self._arguments


@dataclasses.dataclass
class SeededFetches:
    """A `worker_init_fn` that has a worker seed each batch from its round and its count of them.

    `counts` has where each worker stands, or None if its part of the round has ended. It must then
    stay so: a dataset that goes back to its start at the end would be read twice.
    """

    init: Callable[[int], object] | None
    origin: int
    round: int
    counts: list[int | None]

    def __call__(self, worker: int) -> None:
        if self.init is not None:
            self.init(worker)
        kind: Any = _DatasetKind
        kind.create_fetcher = functools.partial(self._create, worker, kind.create_fetcher)

    def _create(self, worker: int, create: Callable[..., Any], *arguments: Any) -> Any:
        seed, count = _streams.mix(self.origin, self.round, worker), self.counts[worker]
        self.round, self.counts[worker] = self.round + 1, 0  # For a persistent worker's next call.
        _seed(seed)
        fetcher = create(*arguments)
        fetch = fetcher.fetch

        def fetch_seeded(indices: Any) -> Any:
            nonlocal count
            if count is None:
                raise StopIteration
            _seed(_streams.mix(seed, count))
            count += 1
            return fetch(indices)

        fetcher.fetch = fetch_seeded
        return fetcher


@contextlib.contextmanager
def sheltered() -> Iterator[None]:
    """Workers of any DataLoader that are forked in the block outlive a signal to all processes.

    A rank must finish its step to be drained, and PyTorch raises in it when a worker dies.
    """
    module: Any = signal_handling
    set_handlers = module._set_worker_signal_handlers

    def set_ours_too() -> None:
        set_handlers()
        _native.heed_only_parent()

    module._set_worker_signal_handlers = set_ours_too
    try:
        yield
    finally:
        module._set_worker_signal_handlers = set_handlers


def _starting_anew(iterate: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(iterate)
    def iterate_anew(loader: Any) -> Any:
        if vars(loader).get("persistent_workers"):
            vars(loader).update(persistent_workers=False)
        return iterate(loader)

    return iterate_anew


@contextlib.contextmanager
def none_persistent() -> Iterator[None]:
    """A loader that is read in the block starts its workers anew each time.

    Starting them draws from generators, which a replacement would otherwise do alone.
    """
    classes: list[Any] = [DataLoader, *DataLoader.__subclasses__()]
    stock = {cls: cls.__iter__ for cls in classes if "__iter__" in vars(cls)}
    for cls, iterate in stock.items():
        cls.__iter__ = _starting_anew(iterate)
    try:
        yield
    finally:
        for cls, iterate in stock.items():
            cls.__iter__ = iterate
