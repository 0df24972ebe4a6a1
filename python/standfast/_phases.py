"""A script's part in a repair."""

import dataclasses
import functools
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from standfast import _process
from standfast._errors import Error, InvalidArgument

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Phases:
    """Called on the loop's thread, between steps. An exception in one ends the job."""

    #: Ends the script's own work in the background. A replacement skips this and `clean`.
    stop: Callable[[], object] | None = None
    #: Returns whether protected state was hit. Without it, a memory fault counts as a hit.
    clean: Callable[[], object] | None = None
    #: With a set's name and a peer: move state with the world's messages, after the set's arrays.
    send: Callable[[str, int], object] | None = None
    receive: Callable[[str, int], object] | None = None
    #: Before a checkpoint is loaded. The argument says that this rank's memory was hit.
    load: Callable[[bool], object] | None = None
    #: All state is as it was before the step with this index, which comes next.
    rollback: Callable[[int], object] | None = None

    def __post_init__(self) -> None:
        for name, callback in vars(self).items():
            if callback is not None and not callable(callback):
                raise InvalidArgument(f"the phase {name} must be callable, not {callback!r}")


def returning_errors(function: Callable[_P, _T]) -> Callable[_P, _T | Error]:
    """For a callback of the native loop, which tells all ranks of an error that is returned."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _T | Error:
        try:
            return function(*arguments, **keywords)
        except Error as error:
            return error
        except Exception as exception:
            traceback.print_exc()
            return InvalidArgument(_process.failure_of(exception))

    return call
