"""Where the loop ends, and what a rank does in each step, however the job shrinks and grows."""

import array
import dataclasses
from typing import Any

from standfast import _native, _process
from standfast._batches import END, Batches, Undealable
from standfast._bookmarks import Bookmarked
from standfast._checks import whole
from standfast._errors import InvalidArgument

#: The names of per-rank state.
SEEDS = "the loader's seeds"
_EPOCH = "the stream's epoch"

_FURTHEST = 2**63


@dataclasses.dataclass(frozen=True)
class Place:
    index: int
    position: int
    epoch: int
    last: bool
    padding: bool


def course_of(
    world: _native.Group,
    batches: Batches | None,
    total: int | None,
    epochs: int | None,
    positions: int | None,
    start: int,
) -> "Course":
    if [total, epochs, positions].count(None) != 2:
        raise InvalidArgument("steps() needs either total= or epochs=, or else positions=")
    if positions is not None:
        if batches is not None:
            raise InvalidArgument("positions= is for a loop without a loader")
        positions = whole("positions", positions)
        total = -(-positions // world.size)
    if epochs is not None:
        if batches is None:
            raise InvalidArgument("epochs= needs a loader; without one, pass total=")
        total = whole("epochs", epochs) * batches.steps
    if not isinstance(batches, Bookmarked) or batches.length:
        return Course(world, batches, whole("total", total), positions)
    if epochs is None:
        return _Rounds(world, batches, whole("total", total))
    if start:
        raise InvalidArgument(
            "start= does not say which epoch a stream is in: pass total= in place of epochs=, "
            "or resume with --checkpoint-dir"
        )
    return StreamEpochs(world, batches, epochs)


class Course:
    """Position p stands for the item that rank p % n of the full job has in its step p // n.

    It is made before the loop begins, when the world has all its n ranks.
    """

    def __init__(
        self, world: _native.Group, batches: Batches | None, total: int, positions: int | None
    ) -> None:
        self._world = world
        self._full = world.size
        self.batches = batches
        self.total = total
        #: Where the loop ends, unless it counts steps.
        self.positions = positions if batches is None else min(total * self._full, _FURTHEST)
        #: Per-rank state, by name.
        self.own = {} if batches is None else {SEEDS: batches.origins, **batches.own}
        if batches is not None and _process.may_shrink(self._full):
            try:
                batches.require_dealable(self._full)
            except Undealable as problem:
                raise self._refusal("with --min-ranks the job may shrink", problem) from None

    @property
    def epoch_positions(self) -> int | None:
        return None if self.batches is None else self.batches.steps * self._full or None

    def resume(self, loop: _native.Loop) -> None:
        """Called once the loop has begun, with state that may be a checkpoint's."""
        if self.batches is not None and (misfit := self.batches.misfit()):
            raise InvalidArgument(f"{misfit} when the state was saved", self._world.world_ranks)

    def show_loader(self) -> None:
        """The script may save its loader's state next, though no step has read since a repair."""
        if self.batches is not None:
            self.batches.seek()

    def place(self, index: int, position: int) -> Place:
        """In a stream, it is known only once the step's item has been taken."""
        if self.positions is None:
            return Place(index, position, 0, index + 1 == self.total, False)
        length = self.epoch_positions or self.positions
        epoch = position // length
        last = position + self._world.size >= min((epoch + 1) * length, self.positions)
        return Place(index, position, epoch, last, position + self._world.rank >= self.positions)

    def take(self, loop: _native.Loop) -> Any:
        """The present step's item, or END if the script is not to see this try.

        A rank for which none is left repeats the last.
        """
        assert self.batches is not None and self.positions is not None
        world, position = self._world, loop.position()
        if world.size == self._full and position % self._full == 0:
            return self.batches.fetch(position // self._full, self.total)
        mine = min(position + world.rank, self.positions - 1)
        try:
            return self.batches.deal(mine, world.size, self.positions, self._full)
        except Undealable as problem:
            raise self._refusal("the job has shrunk", problem) from None

    def _refusal(self, occasion: str, problem: Undealable) -> InvalidArgument:
        return InvalidArgument(
            f"{occasion}, and the loader's batches cannot be dealt among fewer ranks: {problem}. "
            "Without a loader, choose samples by step.position",
            self._world.world_ranks,
        )


class _Rounds(Course):
    """So many steps over a stream. Each rank goes round its own, and tells the others nothing."""

    def __init__(self, world: _native.Group, stream: Bookmarked, total: int) -> None:
        super().__init__(world, stream, total, None)
        self._stream = stream

    def place(self, index: int, position: int) -> Place:
        return dataclasses.replace(super().place(index, position), epoch=self._stream.round)


class StreamEpochs(Course):
    """Epoch e of a stream ends once every rank has been through its round e.

    A rank that is through sooner reads on into its next round, since a stream that is cut short
    need not start anew. In each step the ranks agree on how many batches the epoch has left.
    """

    def __init__(self, world: _native.Group, stream: Bookmarked, epochs: int) -> None:
        super().__init__(world, stream, _FURTHEST if epochs else 0, None)
        self._stream = stream
        self._epochs = epochs
        self._latest: dict[str, Any] = {"index": 0, "epoch": 0, "last": False}  # Of steps.
        self.own[_EPOCH] = self._latest

    def place(self, index: int, position: int) -> Place:
        index = self._latest["index"]
        return Place(index, index * self._full, self._latest["epoch"], self._latest["last"], False)

    def resume(self, loop: _native.Loop) -> None:
        """A checkpoint does not keep that the loop was to stop, and only a commit can stop it."""
        super().resume(loop)
        if self._next_epoch() >= self._epochs:
            loop.stop()

    def _next_epoch(self) -> int:
        return int(self._latest["epoch"] + self._latest["last"])

    def take(self, loop: _native.Loop) -> Any:
        stream, size, epoch = self._stream, self._stream.group or 1, self._next_epoch()
        if epoch >= self._epochs:
            loop.stop()
            return END
        batches: list[Any] = []
        while len(batches) < size and stream.has_more_of(epoch):
            batches.append(stream.read())
        left = array.array("q", [len(batches) + stream.has_more_of(epoch)])
        loop.hold_faults(True)
        try:
            self._world.allreduce(left, op="max", label="the batches left in the epoch")
        finally:
            loop.hold_faults(False)
        if loop.disturbed():
            return END
        if left[0] == 0:
            raise InvalidArgument("the loader has no batches", self._world.world_ranks)
        batches += [stream.read() for _ in range(len(batches), min(left[0], size))]
        last = left[0] <= size
        self._latest.update(index=loop.index(), epoch=epoch, last=last)
        if last and epoch + 1 == self._epochs:
            loop.stop()
        return stream.item(batches, last)
