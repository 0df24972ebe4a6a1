"""One supervised call from its issue to its end, and the protected loop's view of them."""

import array
import contextlib
import copy
import math
import re
import threading
import zlib
from collections.abc import Callable, Iterator

import torch

from standfast import _native
from standfast._errors import Error, InvalidArgument, Mismatch
from standfast._native import Collective, Group, Replay
from standfast.torch import _device, _inner, _record, _signature, _staging
from standfast.torch._call import Call, RefusalError

_ALARM_TAG = 2**64 - 2  # Beyond c10d's tags, so nothing ever matches it.
_MOST_STRIKES = 3  # Failures of the other backend alone, with no commit. Then the process ends.


class Oversight:
    """The process's supervised calls, on all groups. Any thread may call."""

    def __init__(self) -> None:
        #: Until the protected loop begins.
        self.setting_up = True
        self.budget = _record.Budget()
        self.under_way: set[Passage] = set()
        self.last_on_device: threading.Event | None = None
        self._report: Callable[[str], None] | None = None
        self._strikes = 0

    @property
    def replaying(self) -> bool:
        return self.setting_up and _native.replaced()

    @contextlib.contextmanager
    def watching(self, report: Callable[[str], None]) -> Iterator[None]:
        """Lasts as long as the loop. `report` is for a link fault."""
        self.drain()
        self.setting_up, self._report = False, report
        try:
            yield
        finally:
            self._report = None

    def drain(self) -> None:
        """No call may be under way at a vote, or outlast its step into a repair."""
        for passage in list(self.under_way):
            passage.wait_for(math.inf)

    def step_ended(self, committed: bool) -> None:
        self.drain()
        if committed:
            self._strikes = 0

    def report(self, why: str) -> bool:
        """False outside the loop."""
        if (report := self._report) is None:
            return False
        self._strikes += 1
        if self._strikes == _MOST_STRIKES:
            _inner.end_process(f"{why}, for the third time in a row")
        try:
            report(why)
        except Error:
            return False
        return True


oversight = Oversight()


class Passage:
    """A Flight. The script's thread makes it, which issues the check; the conductor ends it."""

    def __init__(
        self,
        group: Group,
        call: Call,
        like: torch.Tensor | None,
        proposal: int,
        timeout: float | None,
    ) -> None:
        self.call, self.like = copy.copy(call), like
        call.deliver = None  # On a device it has to follow the result, on the same stream.
        try:
            label, refusal = _signature.describe(self.call, group.rank, group.size), ""
        except RefusalError as error:
            label, refusal = call.kind.name, str(error)
        self.output = None if refusal else _staging.output_of(call, group.rank)
        self.replayed = oversight.replaying
        self.recorded = (
            oversight.setting_up
            and self.output is not None
            and oversight.budget.admits(call, self.output)
        )
        self._ended = threading.Event()
        self._error: Error | None = None
        self.device = _device.of(like)
        self.ready = None if self.device is None else self.device.mark()

        # A receive that nothing matches ends only with a fault. It keeps that news over a repair,
        # and is held back exactly if a collective of ours issued now would be.
        self.alarm: _native.Work | None = None
        if not self.replayed:
            source = None if group.size > 1 else 0
            self.alarm = group.recv(bytearray(1), source, _ALARM_TAG, timeout=math.inf, wait=False)
        self._label = label
        self._terms = array.array("q", [1, proposal, zlib.crc32(label.encode())])
        self._check = _native.issue(
            *(group, Collective.allreduce, self._terms, None, "max", 0, None, None),
            *(label, timeout, Replay.restore, refusal, False),
        )
        self._turn = None
        if self.device is not None:
            self._turn, oversight.last_on_device = oversight.last_on_device, self._ended
        oversight.under_way.add(self)

    def test(self) -> bool:
        return self._ended.is_set()

    def wait_for(self, seconds: float) -> bool:
        return self._ended.wait(None if seconds > threading.TIMEOUT_MAX else seconds)

    def wait(self) -> None:
        self._ended.wait()
        if self._error is not None:
            raise copy.copy(self._error)

    def checked(self) -> int | None:
        """Waits for all members. Gives the inner group's number, or None for a held fault."""
        assert self._check is not None
        try:
            self._check.wait()
        except Error as error:
            raise self.named(error) from None
        passed, number, checksum = self._terms
        if passed and checksum != zlib.crc32(self._label.encode()):
            raise Mismatch(
                f"a replacement cannot repeat the set-up collective ({self._label}): "
                "its predecessor ran another"
            )
        return number if passed else None

    def await_turn(self) -> None:
        """Collectives on devices run one at a time, in the script's order over all its groups.

        Two at once, started in different orders on two ranks, could wait for each other.
        """
        if self._turn is not None:
            self._turn.wait()

    def alarmed(self) -> bool:
        return self.alarm is not None and self.alarm.test()

    def raise_unless_held(self) -> None:
        assert self.alarm is not None
        try:
            self.alarm.wait()
        except Error as error:
            raise self.named(error) from None

    def named(self, error: Error) -> Error:
        """As an error of this call, and not of the one that Standfast issued for it."""
        text = re.sub(r'^\w+(?:( #\d+)|.*? with tag \d+)(?= on group ")', r"\1", str(error))
        if text == str(error):
            return error
        kind = "collective" if isinstance(error, Mismatch) else self.call.kind.name
        return type(error)(kind + text.replace("on label", "on the call", 1), error.ranks)

    def spoil(self) -> None:
        if (output := self.output) is not None:
            has_nan = output.is_floating_point() or output.is_complex()
            with torch.inference_mode(output.is_inference()):
                output.detach().fill_(math.nan if has_nan else 0)

    def deliver(self) -> None:
        if self.call.deliver is not None:
            self.call.deliver()

    def end(self, error: Error | None) -> None:
        if self.alarm is not None:
            with contextlib.suppress(InvalidArgument):
                self.alarm.cancel()
        self.call, self.like, self.output = Call(self.call.kind), None, None
        self._error = error
        self._ended.set()
        oversight.under_way.discard(self)
