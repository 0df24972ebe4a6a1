"""Reads torchdata's StatefulDataLoader so that it resumes exactly, random augmentation included."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from torch.utils.data import IterableDataset

from standfast._arrays import ArrayKind
from standfast._batches import END
from standfast._bookmarks import Bookmarked
from standfast._streams import Stream, mix
from standfast.torch._workers import GENERATOR, SeededFetches

_WORKERS = "the loader's workers"


class StatefulBatches(Bookmarked):
    """It reads the script's own loader, whose `state_dict` the script may want to save."""

    def __init__(
        self,
        loader: Any,
        streams: Mapping[str, Stream],
        kinds: Sequence[ArrayKind],
        generators: Mapping[str, Stream],
    ) -> None:
        super().__init__(loader, streams, kinds)
        self._generators = generators  # The loader's own, which it draws from throughout a round.
        self.origins.update({name: each.origin() for name, each in generators.items()})
        self._workers = self.origins[_WORKERS] = int(loader.num_workers)
        self._counts: list[int | None] = []  # As for SeededFetches.
        self._resumable = True
        vars(loader).update(
            in_order=True, snapshot_every_n_steps=loader.snapshot_every_n_steps or 1
        )
        if hasattr(loader.dataset, "set_epoch"):  # That reaches only workers that start after it.
            vars(loader).update(persistent_workers=False)

    def misfit(self) -> str | None:
        if (workers := self.origins.get(_WORKERS, self._workers)) != self._workers:
            return f"the loader has {self._workers} workers, but had {workers}"
        return super().misfit()

    def first_state(self, first: int) -> Any:
        loader = self._loader
        restored = loader.next_iter_state is not None or loader._initial_iter_for_state_dict
        if not restored:
            loader._iterator = None  # The script may have looked at a batch.
        # Workers get copies of a dataset, so that one stays at its start.
        stays = self._workers and isinstance(loader.dataset, IterableDataset)
        state = loader.state_dict() if restored or not stays else {}
        return {"loader": state, "counts": [first] * self._workers}

    def state_after_batch(self) -> Any:
        state = self._iterator.state_dict()  # type: ignore[attr-defined]
        readers = state["_snapshot"]["_worker_snapshots"].values() if self._workers else [state]
        self._resumable = all(_is_resumable(reader) for reader in readers)
        if not self._resumable:
            warnings.warn(
                "the loader's dataset has no state_dict, so after a fault it is read again from "
                "its start",
                stacklevel=1,
            )
        if not self._resumable or state.get("_steps_since_snapshot"):
            return None
        for worker, reader in enumerate(readers if self._workers else ()):
            if reader["fetcher_state"] and reader["fetcher_state"]["fetcher_ended"]:
                self._counts[worker] = None
        return {"loader": self._loader.state_dict(), "counts": self._counts}

    def state_between_rounds(self) -> Any:
        return None if self._resumable else {"loader": {}, "counts": [0] * self._workers}

    def iterate(self, number: int, state: Any) -> Any:
        loader, init = self._loader, self._loader.worker_init_fn
        for name, generator in self._generators.items():
            generator.seed(mix(self.origins[name], number))
        self._counts = [0] * self._workers if state is None else state["counts"]
        loader.next_iter_state = None  # The script's own, which an empty `state` would not replace.
        loader.worker_init_fn = SeededFetches(
            init, self.origins[GENERATOR], number, self._counts[:]
        )
        try:
            return super().iterate(number, state)
        finally:
            loader.worker_init_fn = init

    def load_next(self) -> Any:
        if not self._workers:
            return super().load_next()
        iterator: Any = self._iterator
        previous = iterator._last_yielded_worker_id
        if (batch := super().load_next()) is not END:
            worker = iterator._last_yielded_worker_id
            # Workers take turns, so those that were passed over have ended.
            for distance in range(1, (worker - previous - 1) % self._workers + 1):
                self._counts[(previous + distance) % self._workers] = None
            self._counts[worker] = (self._counts[worker] or 0) + 1
        return batch


def _is_resumable(reader: Mapping[str, Any]) -> bool:
    """Whether the state of a worker, or of a loader without any, says where its dataset stands."""
    fetcher = reader["fetcher_state"]
    return (
        fetcher is None
        or fetcher["dataset_iter_state"] is not None
        or reader["dataset_state"] is not None
    )
