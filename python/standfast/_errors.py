"""The errors. The native module raises them by name."""

from collections.abc import Iterable


class Error(RuntimeError):
    """Any failure of Standfast's. `ranks` lists the culprits, as world ranks in ascending order."""

    __module__ = "standfast"

    def __init__(self, message: str, ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.ranks = list(ranks)


class PeerFailed(Error):
    """A rank that the call needs died, froze or left."""

    __module__ = "standfast"


class Mismatch(Error):
    """Ranks disagree on a collective. The group stays usable."""

    __module__ = "standfast"


class InvalidArgument(Error):
    """A rank's own set-up of the call failed. The group stays usable."""

    __module__ = "standfast"


class Timeout(Error):
    """A living rank did not arrive by the deadline."""

    __module__ = "standfast"


class Aborted(Error):
    """A rank aborted the group or was interrupted, a work was cancelled, or this process left."""

    __module__ = "standfast"


class Excluded(Error):
    """The job does not admit this process."""

    __module__ = "standfast"


class NotFound(Error):
    """The key was not committed by the deadline, or its scope leaves the reader out."""

    __module__ = "standfast"
