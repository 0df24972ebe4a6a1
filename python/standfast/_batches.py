"""A loader's batches as a function of the step's index, so that its position is no state."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

from standfast._errors import Error, InvalidArgument
from standfast._streams import Stream, borrowed, mix

_LENGTH = "the loader's length"


class Undealable(Exception):
    """Why a loader cannot give the batches of another rank."""


class Batches:
    """Goes round any loader that has a length.

    The loader draws from `streams` as seeded for its epoch and position, and the script never sees
    those draws. So it gives the same batches whenever it is opened again.
    """

    def __init__(self, loader: Any, streams: Mapping[str, Stream]) -> None:
        self.length = self._length_of(loader)
        #: Per-rank state: a replacement of a script that sets no seed would have others.
        self.origins = {name: stream.origin() for name, stream in streams.items()}
        self.origins[_LENGTH] = self.length
        self._loader = loader
        self._streams = streams
        self._iterator: Iterator[Any] = iter(())
        self._next = (-1, 0)  # What the iterator gives next, and its stride if it deals.

    @staticmethod
    def _length_of(loader: Any) -> int:
        try:
            length = None if isinstance(loader, Iterator) else len(loader)
        except TypeError:
            length = None
        if length is None:
            raise InvalidArgument(
                f"cannot find a lost rank's place in a loader of type {type(loader).__name__}: "
                "it needs a length, and has to start again each time it is iterated"
            )
        if length == 0:
            raise InvalidArgument("the loader has no batches")
        return length

    @property
    def saved_length(self) -> int:
        return self.origins[_LENGTH]

    def fetch(self, index: int, total: int) -> Any:
        """The batch of step `index`. No step from `total` on will be asked for."""
        epoch, position = divmod(index, self.length)
        if position == 0 or (index, 0) != self._next:
            self.close()
            self._iterator = self.open(epoch, position, min(self.length, position + total - index))
        self._next = index + 1, 0
        return self._take(position)

    def _take(self, number: int) -> Any:
        for batch in self._iterator:
            return batch
        raise Error(f"the loader ran out before batch {number}; its length is {self.length}")

    def require_dealable(self, ranks: int) -> None:
        """Raises Undealable, unless this loader can give the batches of each of so many ranks."""
        raise Undealable("it is not a plain DataLoader over an indexed dataset")

    def deal(self, position: int, stride: int, end: int, ranks: int) -> Any:
        """The batch that rank `position % ranks` has in step `position // ranks` of a full job.

        Every `stride`th position before `end` is likely to follow. Raises Undealable.
        """
        raise Undealable("it is not a plain DataLoader over an indexed dataset")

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
                batch = next(batches, _END)
            if batch is _END:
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
        for part in parts_of(self._loader):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)


_END = object()


def parts_of(loader: Sized) -> list[Any]:
    """The loader, and the objects in it that decide the order of its samples."""
    batch_sampler = getattr(loader, "batch_sampler", None)
    found = [loader, getattr(loader, "dataset", None), batch_sampler]
    found += [getattr(holder, "sampler", None) for holder in (loader, batch_sampler)]
    return list({id(part): part for part in found if part is not None}.values())
