"""Carries a process group's calls over another backend, and relies on it only to move the data.

Standfast's own group checks each call, another backend moves it, and a second group of
Standfast's confirms it. Only then is the result written to the script's tensor.
"""

import array
import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable, Collection
from datetime import timedelta

import torch

from standfast import _native, _process
from standfast._errors import Aborted, Error, InvalidArgument, Mismatch
from standfast._native import Collective, Group
from standfast.torch import _device, _inner, _record, _signature
from standfast.torch._call import Call, Flight
from standfast.torch._carrier import LONGEST_NAME, OwnCarrier
from standfast.torch._moves import Move
from standfast.torch._oversight import oversight
from standfast.torch._passage import Passage

_LOOK_SECONDS = 0.005  # How often a call that is on its way looks for a fault.
_GRACE_SECONDS = 1.0  # The other backend may notice a death before the job has named it.
_DECLINE_SECONDS = 30.0  # For all members to turn a call down, or else it is a link fault.


class _Fault(Exception):
    """The call cannot go on. The text is for when the job knows of no fault."""


class Supervisor(OwnCarrier):
    """Messages, and tensors on other `devices` than these, travel over Standfast's transports.

    One thread conducts the calls, in their order. It never waits for the other backend alone.
    """

    def __init__(
        self, group: Group, make: _inner.Maker, devices: Collection[str], patience: timedelta
    ) -> None:
        super().__init__(group)
        self._make, self._devices, self._patience = make, devices, patience.total_seconds()
        # The script's threads order the calls of `group`, and the conductor those of these.
        self._confirming = group.subgroup(range(group.size), group.name[:LONGEST_NAME])
        self._alone = group.subgroup([group.rank], "the record") if oversight.setting_up else None
        self._inner: _inner.Inner | None = None
        self._proposal = self._proposed_size = 0
        self._last_device: _device.Device | None = None
        self._queue: queue.SimpleQueue[Passage | None] = queue.SimpleQueue()
        self._issuing = threading.RLock()
        self._conductor = threading.Thread(target=self._run, name="standfast calls", daemon=True)
        self._conductor.start()
        _open.add(self)

    def collective(self, call: Call, timeout: float | None, wait: bool) -> Flight | None:
        like = call.out if call.tensor is None else call.tensor
        if like is not None and like.device.type not in self._devices:
            return super().collective(call, timeout, wait)
        if call.kind is Collective.barrier and self._last_device is not None:
            self._last_device.finish()  # Scripts time a device's work between barriers.
        self._last_device = _device.of(like) or self._last_device
        with self._issuing:
            passage = Passage(self.group, call, like, self._propose(), timeout)
            if self._conductor.is_alive():
                self._queue.put(passage)
            else:  # In a forked child and at exit, where the check fails at once.
                self._conduct(passage)
        return passage

    def _propose(self) -> int:
        """The members use the inner group with the highest number that any of them proposes.

        So one that needs a new group, as a replacement does, draws a number higher than all so far.
        """
        if oversight.replaying:
            return 0
        inner = self._inner
        spent = inner is not None and inner.abandoned.is_set() and inner.number >= self._proposal
        if spent or self._proposed_size != self.group.size:
            self._proposal = _process.membership().table.add("supervised groups", 1)
            self._proposed_size = self.group.size
        return self._proposal

    def _run(self) -> None:
        while (passage := self._queue.get()) is not None:
            self._conduct(passage)
            del passage  # Or the tensors would live until the next collective.

    def _conduct(self, passage: Passage) -> None:
        try:
            try:
                self._carry(passage)
            except _Fault as fault:
                self._give_up(passage, str(fault))
        except Error as error:
            passage.end(error)
        except Exception as error:  # Such as PyTorch's for a tensor that cannot be written.
            passage.end(InvalidArgument(f"{passage.call.kind.name}: {_process.failure_of(error)}"))
        else:
            passage.end(None)

    def _carry(self, passage: Passage) -> None:
        call, rank = passage.call, self.group.rank
        try:
            number = passage.checked()
        except (Mismatch, InvalidArgument):
            raise
        except Error:
            _inner.abandon_all()
            raise
        if number is None:
            raise _Fault
        if call.kind is Collective.alltoallv:
            self._compare_tables(call)
        move = None
        if passage.like is None or passage.replayed:
            self._confirm()
        else:
            move = self._move(passage, passage.like, number)
        with _device.aside(passage.device, passage.ready):
            if passage.output is not None and move is not None:
                _device.overwrite(passage.output, move.result())
            if passage.output is not None and passage.recorded and self._alone is not None:
                _record.pass_through(self._alone, call, passage.output, rank)
            passage.deliver()

    def _compare_tables(self, call: Call) -> None:
        mine = array.array("q", [1, *(call.counts or ()), *(call.out_counts or ())])
        gathered = mine * self.group.size
        self._natively(lambda: self._confirming.allgather(mine, gathered), gathered)
        tables = torch.frombuffer(gathered, dtype=torch.int64).view(self.group.size, -1)
        _signature.require_paired(tables[:, 1:], self.group.world_ranks, self.group.name)

    def _move(self, passage: Passage, like: torch.Tensor, number: int) -> Move:
        inner = self._inner_numbered(number)
        passage.await_turn()
        try:
            with _device.aside(passage.device, passage.ready):
                move = Move(passage.call, like.detach(), inner.rank, inner.size)
        except RuntimeError as error:
            raise _Fault(f"copying the tensors {_process.failure_of(error)}") from None
        attempt = inner.start(move, like.device, passage.device)
        deadline = time.monotonic() + self._patience
        while not attempt.ended.wait(_LOOK_SECONDS):
            if passage.alarmed() or inner.abandoned.is_set():
                raise _Fault("the other backend was aborted")
            if time.monotonic() > deadline:
                raise _Fault(f"the other backend did not finish within {self._patience:g} s")
        failure = attempt.failure and f"the other backend {attempt.failure}"
        if inner.abandoned.is_set():  # An abort can end a call as if it had succeeded.
            raise _Fault("the other backend was aborted")
        if failure and not attempt.declined:
            raise _Fault(failure)
        try:
            self._confirm(failure)
        except InvalidArgument as error:
            raise passage.named(error) from None
        return move

    def _inner_numbered(self, number: int) -> _inner.Inner:
        if self._inner is None or self._inner.number != number:
            self._drop_inner()
            self._inner = _inner.Inner(self._make, number, self.group.rank, self.group.size)
        return self._inner

    def _drop_inner(self) -> None:
        if self._inner is not None:
            self._inner.abandon()
            self._inner.await_abort()

    def _confirm(self, refusal: str = "") -> None:
        """Succeeds on all members or on none."""
        sign = array.array("q", [1])

        def confirm() -> None:
            # Longer than the deadline of a member that is still moving data, which tells more.
            work = _native.issue(
                *(self._confirming, Collective.allreduce, sign, None, "max", 0, None, None),
                *("confirming", 2 * self._patience, _native.Replay.restore, refusal, False),
            )
            assert work is not None
            # Members whose backend did start the call would wait in it for this one.
            if refusal and not work.wait_for(min(self._patience, _DECLINE_SECONDS)):
                raise _Fault(refusal)
            work.wait()

        self._natively(confirm, sign)

    def _natively(self, call: Callable[[], object], result: "array.array[int]") -> None:
        """`result` begins with a 1, unless a fault has been held back."""
        try:
            call()
        except (Mismatch, InvalidArgument):
            raise
        except Error as error:
            raise _Fault(str(error)) from None
        if not result[0]:
            raise _Fault

    def _give_up(self, passage: Passage, why: str) -> None:
        """Raises the job's own account of the fault, unless a step holds that back."""
        if passage.alarm is not None and not passage.alarm.wait_for(_GRACE_SECONDS):
            if not oversight.report(why):
                self.group.abort(why)
            passage.alarm.wait_for(math.inf)
        with contextlib.suppress(Error):
            self._confirming.abort(why)
        _inner.abandon_all()
        if passage.alarm is None:
            raise Aborted(why)
        passage.raise_unless_held()
        with _device.aside(passage.device, passage.ready):
            passage.spoil()
            passage.deliver()

    def close(self) -> None:
        with self._issuing:
            self._queue.put(None)
            self._conductor.join()
        self._drop_inner()
        _open.discard(self)


def _close_all() -> None:
    for supervisor in list(_open):
        supervisor.close()
    _inner.finish()


_open: set[Supervisor] = set()
_process.after_leaving.append(_close_all)
