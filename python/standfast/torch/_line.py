"""One process group's calls, from their tensors to their `Work`."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from standfast._errors import InvalidArgument, Timeout
from standfast._native import Collective
from standfast.torch._arguments import unwrapped
from standfast.torch._call import Call, Carrier, RefusalError
from standfast.torch._completer import Completer
from standfast.torch._work import Work, finished, with_advice

#: How many calls this process has issued, on all groups.
issued = 0

_TAGS = 2**32  # c10d's are signed.
_NO_TIME = timedelta(0)  # A call that has no timeout of its own has a negative one.


class Line:
    """Shared by the objects that stand for the group in PyTorch. Any thread may call."""

    def __init__(self, carrier: Carrier, timeout: timedelta) -> None:
        self._carrier: Carrier | None = carrier
        self._last_place = 0, 0
        self._completer = Completer()
        #: How many this group has issued.
        self.collectives = 0
        self.timeout = timeout
        # PyTorch's default cannot be told from no wish at all, so the job's --timeout applies.
        self._timeout = None if timeout == dist.default_pg_timeout else timeout.total_seconds()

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
        self.timeout, self._timeout = timeout, timeout.total_seconds()

    def collective(
        self,
        kind: Collective,
        opts: Any,
        results: Any,
        lower: Callable[[], Call | list[Call]],
    ) -> Work:
        """If `lower` refuses the arguments, this rank still takes part in a call of this `kind`."""
        try:
            lowered = lower()
            calls = lowered if isinstance(lowered, list) else [lowered]
            for call in calls:
                call.tensor, call.out = unwrapped(call.tensor), unwrapped(call.out)
        except (RefusalError, RuntimeError) as refusal:  # PyTorch's own, such as for no memory.
            calls = [Call(kind, refusal=str(refusal))]
        # A rank that refuses issues one call, so the others must not go on to a second.
        for call in calls[:-1]:
            self.run(call, opts, results).wait()
        return self.run(calls[-1], opts, results)

    def run(self, call: Call, opts: Any, results: Any) -> Work:
        """The call's tensors are no wrappers. Every small collective pays for each line here."""
        global issued
        issued += 1
        self.collectives += 1
        own = opts.timeout
        timeout = own.total_seconds() if own > _NO_TIME else self._timeout
        wait = not getattr(opts, "asyncOp", True)
        try:
            flight = (self._carrier or self.carrier).collective(call, timeout, wait)
        except Timeout as error:
            raise with_advice(error) from None
        if flight is None and wait and call.deliver is None:
            return finished()
        return Work(flight, results, call.deliver, self._completer)

    def send(self, tensors: Sequence[torch.Tensor], to: int, tag: int) -> Work:
        flight = self.carrier.send(self._message(tensors), to, tag % _TAGS, self._timeout)
        return Work(flight, tensors)

    def recv(self, tensors: Sequence[torch.Tensor], source: int | None, tag: int) -> Work:
        flight = self.carrier.recv(self._message(tensors), source, tag % _TAGS, self._timeout)
        return Work(flight, tensors)

    def _message(self, tensors: Sequence[torch.Tensor]) -> Any:
        global issued
        issued += 1
        if len(tensors) != 1:
            raise InvalidArgument(f"a message is one tensor, not a list of {len(tensors)}")
        try:
            return unwrapped(tensors[0])
        except RefusalError as refusal:
            raise InvalidArgument(str(refusal)) from None

    def abort(self) -> None:
        if self._carrier is not None:
            self._carrier.abort()

    def close(self) -> None:
        if (carrier := self._carrier) is not None:
            self._last_place, self._carrier = (self.rank, self.size), None
            self._completer.retire()
            carrier.close()
