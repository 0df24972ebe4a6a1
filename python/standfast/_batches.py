"""A loader's batches as a function of the step's index, so that its position is no state."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from standfast._errors import Error, InvalidArgument
from standfast._streams import Stream, borrowed, mix

#: Stands for a batch where a loader has ended.
END = object()

_LENGTH = "the loader's length"
_GROUP = "the batches in a step"


class Undealable(Exception):
    """Why a loader cannot give the batches of another rank."""


class Batches:
    """Goes round any loader that has a length.

    The loader draws from `streams` as seeded for its epoch and position, and the script never sees
    those draws. So it gives the same batches whenever it is opened again.
    """

    _undealable = "it is not a plain DataLoader over an indexed dataset"

    def __init__(self, loader: Any, streams: Mapping[str, Stream]) -> None:
        #: In batches, or 0 for a stream.
        self.length = self._length_of(loader)
        #: Per-rank state: a replacement of a script that sets no seed would have others.
        self.origins = {name: stream.origin() for name, stream in streams.items()}
        self.origins[_LENGTH] = self.length
        #: Further per-rank state, by name.
        self.own: dict[str, object] = {}
        #: Gets a step's batches and whether they end an epoch, and gives what the script sees.
        self.deliver: Callable[[list[Any], bool], list[Any]] = lambda batches, _: batches
        self.group: int | None = None
        self._loader = loader
        self._streams = streams
        self._seeds: dict[str, tuple[object, str]] = {}
        self._iterator: Iterator[Any] = iter(())
        self._next = (-1, 0)  # What the iterator gives next, and its stride if it deals.

    def _length_of(self, loader: Any) -> int:
        if not (length := length_of(loader)):
            raise InvalidArgument(
                f"cannot find a lost rank's place in a loader of type {type(loader).__name__}: "
                "it needs a length, and has to start again each time it is iterated. For a stream, "
                "use torchdata's StatefulDataLoader, or any loader with state_dict and "
                "load_state_dict"
            )
        return length

    def keep_seed(self, name: str, holder: object, attribute: str) -> None:
        """Adds to `origins` a number that the loader holds."""
        self._seeds[name] = holder, attribute
        self.origins[name] = int(getattr(holder, attribute))

    def group_by(self, count: int) -> None:
        """Makes each step's item a list of so many batches, or of those left in its epoch."""
        self.group = self.origins[_GROUP] = count

    def misfit(self) -> str | None:
        """Why a position in the state that was loaded would mean other samples here."""
        length, group = self.origins[_LENGTH], self.origins.get(_GROUP, 1)
        if length != self.length:
            return (
                f"the loader has {self.length or 'no count of'} batches, but had {length or 'none'}"
            )
        if group != (self.group or 1):
            return f"a step has {self.group or 1} of the loader's batches, but had {group}"
        return None

    @property
    def steps(self) -> int:
        """In an epoch."""
        return -(-self.length // (self.group or 1))

    def numbers(self, index: int) -> range:
        """Of the batches of a step, counted through all epochs."""
        size = self.group or 1
        if not self.length:
            return range(index * size, (index + 1) * size)
        epoch, step = divmod(index, self.steps)
        first = epoch * self.length + step * size
        return range(first, min(first + size, (epoch + 1) * self.length))

    def fetch(self, index: int, total: int) -> Any:
        """The item of step `index`. No step from `total` on will be asked for."""
        numbers, end = self.numbers(index), self.numbers(total).start
        batches = [self._batch(number, end) for number in numbers]
        return self.item(batches, bool(self.length) and numbers.stop % self.length == 0)

    def item(self, batches: list[Any], ends_epoch: bool) -> Any:
        batches = self.deliver(batches, ends_epoch)
        return batches if self.group else batches[0]

    def _batch(self, number: int, end: int) -> Any:
        epoch, position = divmod(number, self.length)
        if position == 0 or (number, 0) != self._next:
            self.close()
            self._iterator = self.open(epoch, position, min(self.length, position + end - number))
        self._next = number + 1, 0
        return self._take(position)

    def _take(self, number: int) -> Any:
        for batch in self._iterator:
            return batch
        raise Error(f"the loader ran out before batch {number}; its length is {self.length}")

    def require_dealable(self, ranks: int) -> None:
        """Raises Undealable, unless this loader can give the batches of each of so many ranks."""
        raise Undealable(self._undealable)

    def deal(self, position: int, stride: int, end: int, ranks: int) -> Any:
        """The item that rank `position % ranks` has in step `position // ranks` of a full job.

        Every `stride`th position before `end` is likely to follow. Raises Undealable.
        """
        raise Undealable(self._undealable)

    def seek(self) -> None:
        """Has the script's loader stand where the loop does, if the script can see that."""

    def close(self) -> None:
        self._iterator, self._next = iter(()), (-1, 0)

    def open(self, epoch: int, first: int, end: int) -> Iterator[Any]:
        """The epoch's batches from `first` up to `end`."""
        if isinstance(self._loader, Sequence):
            yield from (self._loader[position] for position in range(first, end))
            return
        with self.seeded(epoch):
            self.set_epoch(epoch)
            batches = iter(self._loader)
        for position in range(end):
            with self.seeded(epoch, position):
                batch = next(batches, END)
            if batch is END:
                return
            if position >= first:
                yield batch

    def seeded(self, *place: int) -> contextlib.AbstractContextManager[None]:
        # A spare may have imported a library, and so have a stream, that the script has not.
        seeds = {
            name: mix(self.origins[name], *place) for name in self._streams if name in self.origins
        }
        return borrowed(self._streams, seeds)

    def set_epoch(self, epoch: int) -> None:
        for name, (holder, attribute) in self._seeds.items():
            setattr(holder, attribute, self.origins.get(name, getattr(holder, attribute)))
        for part in parts_of(self._loader):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)


def length_of(loader: Any) -> int:
    """0 if it has none."""
    try:
        length = None if isinstance(loader, Iterator) else len(loader)
    except TypeError:
        length = None
    if length == 0:
        raise InvalidArgument("the loader has no batches")
    return length or 0


def parts_of(loader: object) -> list[Any]:
    """The loader, and the objects in it that decide the order of its samples."""
    found = {id(loader): loader}
    if (dataset := getattr(loader, "dataset", None)) is not None:
        found[id(dataset)] = dataset
    holders = [loader]
    for holder in holders:
        for part in (getattr(holder, name, None) for name in ("batch_sampler", "sampler")):
            if part is not None and id(part) not in found:
                found[id(part)] = part
                holders.append(part)
    return list(found.values())
