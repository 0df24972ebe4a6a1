"""Reads a loader that has `state_dict` and `load_state_dict`, and keeps its place as state."""

from collections.abc import Mapping, Sequence
from typing import Any

from standfast._arrays import ArrayKind
from standfast._batches import END, Batches, length_of
from standfast._checks import has_state
from standfast._errors import InvalidArgument
from standfast._keeper import Keeper
from standfast._streams import Stream

#: Two bookmarks of one place need not have the same bytes: they may tell how far workers were.
BOOKMARK = "the loader's bookmark"
_PLACE = "the loader's place"
_STATE = "the loader's state"


def batches_of(loader: Any, streams: Mapping[str, Stream], kinds: Sequence[ArrayKind]) -> Batches:
    return Bookmarked(loader, streams, kinds) if has_state(loader) else Batches(loader, streams)


class Bookmarked(Batches):
    """Goes round the loader wherever it ends, which need not be where its length says.

    The place is per-rank state. A step's vote saves it with that step's batches taken, which is
    where the next step begins. A rollback only writes the place: the next read finds that the open
    iterator is elsewhere, and opens another at the bookmark.

    A bookmark is taken just after a batch, and never once a round has ended, since loaders differ
    in what they resume to from there.
    """

    _undealable = "its place is state, which only its own rank has"

    def __init__(
        self, loader: Any, streams: Mapping[str, Stream], kinds: Sequence[ArrayKind]
    ) -> None:
        super().__init__(loader, streams)
        self._kinds = kinds
        self._place = {"round": 0, "count": 0}  # The last batch's round, and how many were taken.
        # One, at the place or before it, from the first read.
        self._bookmarks: list[bytearray] = []
        self.own.update({_PLACE: self._place, BOOKMARK: self._bookmarks})
        self._at_first: tuple[dict[str, int], bytearray] | None = None
        self._round, self._count = 0, -1  # The open iterator's.
        self._ahead: list[Any] = []  # What it has given beyond that: a batch, END or nothing.

    def _length_of(self, loader: Any) -> int:
        return length_of(loader)

    @property
    def round(self) -> int:
        return self._place["round"]

    def read(self) -> Any:
        self._seek(0)
        batch = self._advance()
        self._place.update(round=self._round, count=self._count)
        self._mark(False, self.state_after_batch())
        return batch

    def has_more_of(self, number: int) -> bool:
        """Whether the round of that number has a batch left. It may load one ahead."""
        self._seek(0)
        return self._round < number or (self._round == number and self._peek() is not END)

    def _batch(self, number: int, end: int) -> Any:
        self._seek(number)
        return self.read()

    def seek(self) -> None:
        if self._bookmarks:
            self._seek(0)

    def close(self) -> None:
        super().close()
        self._count, self._ahead = -1, []

    def _seek(self, first: int) -> None:
        """Has the iterator stand at the place. Where none is kept yet, that is batch `first`."""
        if not self._bookmarks:
            self.close()
            place, bookmark = self._at_first = self._at_first or self._begin(first)
            self._place.update(place)
            self._bookmarks.append(bookmark)
        if self._count != self._place["count"]:
            self.close()
            self._round, self._count, at_start, state = self._thaw(self._bookmarks[0])
            self._open(at_start, state)
            while self._count < self._place["count"]:
                self._advance()

    def _begin(self, first: int) -> tuple[dict[str, int], bytearray]:
        """The loader stands where the script has put it, perhaps from a checkpoint of its own."""
        number = max(first - 1, 0) // self.length if self.length else 0
        with self.seeded(number):
            bookmark = self._freeze([number, first, first == 0, self.first_state(first)])
        return {"round": number, "count": first}, bookmark

    def _advance(self) -> Any:
        if self._peek() is END:
            self._round += 1
            self._mark(True, self.state_between_rounds())
            self._open(True, None)
            if self._peek() is END:
                raise InvalidArgument(
                    "the loader has ended, and gives no batch when it is iterated again. "
                    "Every rank needs batches, and a loader that ends has to start anew"
                )
        self._count += 1
        return self._ahead.pop()

    def _peek(self) -> Any:
        if not self._ahead:
            with self.seeded(self._round, self._count):
                self._ahead.append(self.load_next())
        return self._ahead[0]

    def _open(self, at_start: bool, state: Any) -> None:
        with self.seeded(self._round):
            self.set_epoch(self._round)
            self._iterator, self._ahead = self.iterate(self._round, state), []
            # A sampler draws its order at a round's first batch, but in `iter` when it resumes.
            if at_start:
                self._ahead.append(self.load_next())

    def _mark(self, at_start: bool, state: Any) -> None:
        if state is not None:
            self._bookmarks[0] = self._freeze([self._round, self._count, at_start, state])

    def _freeze(self, value: list[Any]) -> bytearray:
        """A copy, since a `state_dict` may hold what the loader goes on to change."""
        box: list[Any] = []  # Empty as yet, so that nothing in it is restored in place.
        keeper = Keeper({_STATE: box}, self._kinds, lambda _: None)
        box += value
        return bytearray(keeper.save())

    def _thaw(self, frozen: bytearray) -> list[Any]:
        box: list[Any] = []
        Keeper({_STATE: box}, self._kinds, lambda _: None).load(bytes(frozen))
        return box

    def first_state(self, first: int) -> Any:
        return self.state_after_batch()

    def state_after_batch(self) -> Any:
        """For `iterate`, or None: the way here is then to read on from the last bookmark."""
        return {"loader": self._loader.state_dict()}

    def state_between_rounds(self) -> Any:
        """The same, where a round has ended."""
        return None

    def iterate(self, number: int, state: Any) -> Any:
        """An iterator for the round of that number, at `state` or else at its start."""
        if state is not None:
            self._loader.load_state_dict(state["loader"])
        return iter(self._loader)

    def load_next(self) -> Any:
        return next(self._iterator, END)
