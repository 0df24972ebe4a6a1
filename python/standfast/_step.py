"""One try at one step: the block that holds faults back, and the vote that ends it."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from types import TracebackType

from standfast import _native, _process
from standfast._course import Place
from standfast._errors import Aborted, InvalidArgument, Mismatch
from standfast._framework import Framework


class _Veto(BaseException):
    """Skips the rest of a vetoed step's block. `except Exception` does not stop it."""


class Ended(SystemExit):
    """After a dump or an order to exit, what follows the loop must not take it for finished."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(f"standfast: rank {_process.first_rank()} ends: {cause}")


def is_ending(exception: BaseException) -> bool:
    """In a broken world, an abort that blames no rank is the end of the job."""
    return isinstance(exception, Aborted) and not exception.ranks


@contextlib.contextmanager
def ending_quietly() -> Iterator[None]:
    try:
        yield
    except Aborted as error:
        if is_ending(error):
            raise Ended(error) from None
        raise


def is_orderly(exception: BaseException) -> bool:
    """Whether leaving the loop with this is like `break`, and so no failure of this rank."""
    if isinstance(exception, SystemExit):
        return exception.code in (None, 0)
    return isinstance(exception, GeneratorExit)


class Step:
    """What `Job.steps` yields. Run the step's work in `with step:`.

    `index` counts from 0. `epoch` counts rounds of the loader, and `last` marks the last step of
    each, the run's final step included. `committed` is True once the step's vote has passed: if it
    is False after the block, the step comes again.

    `position` adds up the world's sizes in all earlier steps. `padding` marks a rank of a shrunken
    job for which the final step has no batch left.
    """

    def __init__(
        self,
        place: Place,
        loop: _native.Loop,
        snapshots: bool,
        framework: Framework,
        give_up: Callable[[BaseException], None],
    ) -> None:
        self._stand_at(place)
        self.committed = False
        self._loop = loop
        self._snapshots = snapshots
        self._framework = framework
        self._give_up = give_up
        self._inside = False
        self._voted = False
        self._cut_short = False
        self._disturbed: bool | None = None

    def _stand_at(self, place: Place) -> None:
        self.index = place.index
        self.position = place.position
        self.epoch = place.epoch
        self.last = place.last
        self.padding = place.padding

    def __repr__(self) -> str:
        return f"Step(index={self.index}, epoch={self.epoch}, committed={self.committed})"

    @property
    def disturbed(self) -> bool:
        """Whether a fault has hit this try, so that its collectives may have given NaN or zeros."""
        return self._loop.disturbed() if self._disturbed is None else self._disturbed

    def commit(self) -> None:
        """Takes the vote now, as an optimizer's step does. A veto skips the rest of the block."""
        if not self._inside and not self.committed:
            raise InvalidArgument(
                "an update, such as optimizer.step(), belongs in `with step:` "
                "or under `if step.committed:`"
            )
        self._vote()
        if not self.committed:
            raise _Veto

    def __enter__(self) -> "Step":
        if self._inside or self._voted:
            raise InvalidArgument("a step has one `with step:` block, and this one has had it")
        self._inside = True
        self._loop.hold_faults(True)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        self._inside = False
        self._cut_short = exception is not None
        self._loop.hold_faults(False)
        with ending_quietly():
            return self._absorbs(exception)

    def _absorbs(self, exception: BaseException | None) -> bool:
        if exception is None or isinstance(exception, _Veto):
            self._end()
            return True
        behind = self._framework.error_behind(exception)
        if is_ending(behind or exception) and self._loop.disturbed():
            raise Ended(behind or exception) from None
        if self._follows_from_fault(behind or exception):
            self._end()
            return True
        if is_orderly(exception):
            return False
        self._give_up(behind or exception)
        if behind is not None:
            raise behind from exception
        return False

    def _follows_from_fault(self, exception: BaseException) -> bool:
        # After the commit an exception may have cut the update short, so this rank is no good copy,
        # which matters unless all go back to a snapshot.
        # SystemExit counts, since scripts exit on a loss that is not finite.
        return (
            not isinstance(exception, KeyboardInterrupt | GeneratorExit)
            and not isinstance(exception, Mismatch | InvalidArgument)
            and (self._snapshots or not self.committed)
            and self._loop.disturbed()
        )

    def _skip(self) -> None:
        if self._inside:
            raise _Veto

    def _as_past(self) -> "Step":
        """What an interlude's function is shown: the step that it follows."""
        past = copy.copy(self)
        past.committed = past._voted = True
        past._inside = past._disturbed = False
        return past

    @property
    def _ended(self) -> bool:
        return self._disturbed is not None

    def _vote(self) -> None:
        if not self._voted:
            self._framework.before_vote()
            self.committed = self._loop.commit()
            self._voted = True
            _native.settle()
            self._framework.after_vote()

    def _end(self) -> None:
        """Votes if the step has not. The answers to the script's questions are final after it."""
        self._vote()
        if self._disturbed is None:
            self._disturbed = not self.committed or self._loop.disturbed()
