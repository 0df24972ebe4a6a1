"""One supervised call, from its issue to its end."""

import array
import contextlib
import copy
import math
import re
import threading
import zlib

import torch

from standfast import _native
from standfast._errors import Error, InvalidArgument, Mismatch
from standfast._native import Collective, Group, Replay
from standfast.torch import _device, _signature, _staging
from standfast.torch._call import Call, RefusalError
from standfast.torch._oversight import oversight

_ALARM_TAG = 2**64 - 2  # Beyond c10d's tags, so nothing ever matches it.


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
