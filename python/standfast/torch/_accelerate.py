"""A script that Hugging Face's Accelerate has prepared. It is imported only after Accelerate."""

import array
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from accelerate import Accelerator, data_loader
from accelerate.optimizer import AcceleratedOptimizer
from accelerate.state import GradientState
from accelerate.utils import send_to_device

from standfast import _process
from standfast._batches import Batches, parts_of
from standfast._checks import has_state
from standfast._errors import InvalidArgument
from standfast._replicas import Replicated
from standfast.torch._loader import ORDER
from standfast.torch._training import Training
from standfast.torch._workers import GENERATOR


class Accelerated(Training):
    """Reads the loader inside Accelerate's, and stands in for what the outer one would do.

    The outer one broadcasts when its iteration starts, which a replacement would do alone, and
    loads a batch ahead, to tell `accumulate` that the epoch ends. Here a step knows its batches.
    """

    def __init__(self, pieces: Mapping[str, object], *arguments: Any, **keywords: Any) -> None:
        super().__init__(_unwrapped(pieces), *arguments, **keywords)
        self._gradients = GradientState()
        self._prepared: Any = None  # The loop's loader, if it is Accelerate's.
        self._source: Batches | None = None
        self._taken = 0  # The batches of this step, if they come as a list.
        self._accumulated = 0
        self._ends_epoch = False

    def batches(self, loader: Any) -> Batches:
        if isinstance(loader, data_loader.DataLoaderAdapter):
            _check(loader)
            self._prepared = loader
            self._source = super().batches(loader.base_dataloader)
            _take_order_of_rank_0(self._source, loader)
        else:
            self._source = super().batches(loader)
        self._source.deliver = self._deliver
        return self._source

    def _deliver(self, batches: list[Any], ends_epoch: bool) -> list[Any]:
        listed = self._source is not None and self._source.group is not None
        self._taken, self._ends_epoch = len(batches) if listed else 0, ends_epoch
        if (loader := self._prepared) is None:
            return batches
        loader.begin()  # From these two, `gather_for_metrics` drops an epoch's padding.
        loader.end_of_dataloader = ends_epoch and len(batches) == 1
        if loader.device is None:
            return batches
        return [send_to_device(each, loader.device, loader._non_blocking) for each in batches]

    @contextlib.contextmanager
    def running(self, *arguments: Any, **keywords: Any) -> Iterator[None]:
        wanted = self._gradients.num_steps
        if self._source is not None and wanted > 1 and wanted != self._source.group:
            raise InvalidArgument(
                f"the Accelerator accumulates {wanted} batches for an update, and one step is one "
                f"update: pass batches={wanted} to steps()",
                _process.init().world_ranks,
            )

        def ours(accelerator: Accelerator) -> None:
            self._accumulate(accelerator)

        theirs, Accelerator._do_sync = Accelerator._do_sync, ours
        try:
            with super().running(*arguments, **keywords):
                yield
        finally:
            Accelerator._do_sync = theirs

    def _accumulate(self, accelerator: Accelerator) -> None:
        """Accelerate's own count spans steps, and would be off after one is cut short."""
        self._accumulated += 1
        last = self._accumulated == self._taken
        accelerator.step = 0 if last else self._accumulated % self._gradients.num_steps
        self._gradients._set_sync_gradients(accelerator.step == 0)
        if self._prepared is not None and self._taken:
            self._prepared.end_of_dataloader = self._ends_epoch and last

    def step_began(self, *arguments: Any, **keywords: Any) -> None:
        super().step_began(*arguments, **keywords)
        self._taken = self._accumulated = 0
        self._gradients._set_sync_gradients(True)

    def step_ended(self, *arguments: Any, **keywords: Any) -> None:
        super().step_ended(*arguments, **keywords)
        if self._prepared is not None:
            self._prepared.end()


def _unwrapped(pieces: Mapping[str, object]) -> dict[str, object]:
    """The optimizers that do the updates, and the scaler that Accelerate has made for them."""
    found = dict(pieces)
    for name, piece in pieces.items():
        inner = piece.value if isinstance(piece, Replicated) else piece
        if not isinstance(inner, AcceleratedOptimizer):
            continue
        found[name] = inner.optimizer
        if isinstance(piece, Replicated):
            found[name] = declared = Replicated(inner.optimizer)
            declared.replicas = piece.replicas
        if inner.scaler is not None and not any(each is inner.scaler for each in found.values()):
            found[f"{name}'s scaler"] = inner.scaler
    return found


def _check(loader: Any) -> None:
    parts = parts_of(loader.base_dataloader)
    shards = [part for part in parts if isinstance(part, data_loader.IterableDatasetShard)]
    if isinstance(loader, data_loader.DataLoaderDispatcher):
        problem = (
            "only its rank 0 reads, and sends the batches to the others. Pass "
            "DataLoaderConfiguration(dispatch_batches=False) to the Accelerator"
        )
    elif loader.skip_batches or any(type(part) is data_loader.SkipBatchSampler for part in parts):
        problem = "it would skip batches in every epoch. Pass the whole loader, and start="
    elif any(has_state(shard.dataset) for shard in shards):
        problem = (
            "it hides the state of its dataset. Have the dataset give each rank its own samples, "
            "and leave its StatefulDataLoader out of prepare()"
        )
    else:
        return
    raise InvalidArgument(
        f"cannot find a lost rank's place in this loader of Accelerate's: {problem}"
    )


def _take_order_of_rank_0(batches: Batches, loader: Any) -> None:
    """Each rank takes its share of one order of the samples."""
    for part in parts_of(loader.base_dataloader):
        if isinstance(part, data_loader.SeedableRandomSampler):
            batches.keep_seed(ORDER[1], part, "initial_seed")
    shared = (*ORDER, GENERATOR) if "torch" in (loader.rng_types or ()) else ORDER
    world = _process.init()
    for name in [name for name in batches.origins if name.startswith(shared)]:
        seed = array.array("Q", [batches.origins[name] % 2**64 if world.rank == 0 else 0])
        world.allreduce(seed, op="max", label=name)
        batches.origins[name] = seed[0]
