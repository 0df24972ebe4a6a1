"""What c10d's many calls come down to, and who carries them out."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch

from standfast._native import Collective, Group, Replay


class RefusalError(Exception):
    """Why this rank's arguments cannot be used. All ranks of a collective fail with it."""


def not_dense(tensor: torch.Tensor) -> RefusalError:
    return RefusalError(f"the tensor has layout {tensor.layout}; only dense ones are supported")


@dataclasses.dataclass(slots=True)
class Call:
    """One collective on at most two tensors, with the meaning that `Group` gives it."""

    kind: Collective
    #: Without `out`, a broadcast or a reduction works in place.
    tensor: torch.Tensor | None = None
    out: torch.Tensor | None = None
    op: str = "sum"
    root: int = 0
    #: In elements. Only alltoallv has the second table, which cuts `out`.
    counts: Sequence[int] | None = None
    out_counts: Sequence[int] | None = None
    #: Copies the result to the caller's tensors, if they are not the two above.
    deliver: Callable[[], None] | None = None
    replay: Replay = Replay.restore
    refusal: str = ""


class Flight(Protocol):
    """As standfast.Work."""

    def test(self) -> bool: ...

    def wait(self) -> Any:
        """A receive gives something with the sender as its `source`."""

    def wait_for(self, seconds: float) -> bool: ...


class Carrier(Protocol):
    """Moves the data of one process group. Any thread may call."""

    @property
    def group(self) -> Group: ...

    def collective(self, call: Call, timeout: float | None, wait: bool) -> Flight | None:
        """None says that it has succeeded already, as it may if the caller is about to `wait`."""

    def send(self, tensor: torch.Tensor, to: int, tag: int, timeout: float | None) -> Flight: ...

    def recv(
        self, tensor: torch.Tensor, source: int | None, tag: int, timeout: float | None
    ) -> Flight: ...

    def abort(self) -> None:
        """Fails every call on every member."""

    def close(self) -> None:
        """The group is destroyed, and no call follows."""
