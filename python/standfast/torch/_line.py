"""One process group's calls, from their tensors to their `Work`."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from standfast._errors import InvalidArgument
from standfast._native import Collective
from standfast.torch._call import Call, Carrier, RefusalError
from standfast.torch._work import Completer, Work

#: How many calls this process has issued, on all groups.
issued = 0

_TAGS = 2**32  # c10d's are signed.


class Line:
    """Shared by the objects that stand for the group in PyTorch. Any thread may call."""

    def __init__(self, carrier: Carrier, timeout: timedelta) -> None:
        self._carrier: Carrier | None = carrier
        self._last_place = 0, 0
        self._completer = Completer()
        self.set_timeout(timeout)

    @property
    def carrier(self) -> Carrier:
        if self._carrier is None:
            raise InvalidArgument("the process group has been destroyed")
        return self._carrier

    @property
    def rank(self) -> int:
        """It follows the job as that shrinks and grows, and so does `size`."""
        return self._last_place[0] if self._carrier is None else self._carrier.group.rank

    @property
    def size(self) -> int:
        return self._last_place[1] if self._carrier is None else self._carrier.group.size

    def set_timeout(self, timeout: timedelta) -> None:
        # PyTorch's default is no wish of the script's, so the job's --timeout applies.
        self._timeout = None if timeout == dist.default_pg_timeout else timeout.total_seconds()

    def collective(
        self,
        kind: Collective,
        opts: Any,
        results: Any,
        lower: Callable[[], Call | list[Call]],
    ) -> Work:
        """If `lower` refuses the arguments, this rank still takes part in a call of this `kind`."""
        global issued
        issued += 1
        timeout = self._timeout
        if (seconds := opts.timeout.total_seconds()) > 0:
            timeout = seconds
        wait = not getattr(opts, "asyncOp", True)
        try:
            calls = lower()
        except (RefusalError, RuntimeError) as refusal:  # PyTorch's own, such as for no memory.
            calls = Call(kind, refusal=str(refusal))
        carrier = self.carrier
        flights, deliveries = [], []
        for call in calls if isinstance(calls, list) else (calls,):
            if (flight := carrier.collective(call, timeout, wait)) is not None:
                flights.append(flight)
            if call.deliver is not None:
                deliveries.append(call.deliver)
        return Work(flights, results, deliveries, self._completer)

    def send(self, tensors: Sequence[torch.Tensor], to: int, tag: int) -> Work:
        flight = self.carrier.send(self._message(tensors), to, tag % _TAGS, self._timeout)
        return Work([flight], tensors)

    def recv(self, tensors: Sequence[torch.Tensor], source: int | None, tag: int) -> Work:
        flight = self.carrier.recv(self._message(tensors), source, tag % _TAGS, self._timeout)
        return Work([flight], tensors)

    def _message(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        global issued
        issued += 1
        if len(tensors) != 1:
            raise InvalidArgument(f"a message is one tensor, not a list of {len(tensors)}")
        return tensors[0]

    def abort(self) -> None:
        if self._carrier is not None:
            self._carrier.abort()

    def close(self) -> None:
        if (carrier := self._carrier) is not None:
            self._last_place, self._carrier = (self.rank, self.size), None
            self._completer.retire()
            carrier.close()
