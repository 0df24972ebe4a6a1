"""A call in flight as PyTorch sees it."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from datetime import timedelta
from types import FrameType
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import GradBucket

from standfast._errors import Error, InvalidArgument, Timeout
from standfast.torch import _device
from standfast.torch._call import Flight
from standfast.torch._completer import Completer
from standfast.torch._untraced import untraced

#: The first errors that went into futures since this was cleared. PyTorch hands on only their text.
failures: list[Error] = []
_FAILURES_KEPT = 16
# The first is the last Python frame below the backward pass.
_UNCHAINED = ("torch.autograd.graph", "torch.distributed.algorithms.ddp_comm_hooks.default_hooks")

# Kept, so that their outputs arrive even if the script drops them.
_undelivered: dict[int, "Work"] = {}
_delivering = threading.RLock()


def settle() -> None:
    """Delivers the outputs of the works that have ended, waited for or not."""
    for work in list(_undelivered.values()):
        if work.has_ended():
            work.land()


def land_writers_of(tensor: torch.Tensor) -> None:
    """Waits for the works that have still to deliver to the tensor's memory."""
    for work in list(_undelivered.values()):
        if any(
            each.layout is torch.strided and each.untyped_storage() is tensor.untyped_storage()
            for each in work._outputs
        ):
            with contextlib.suppress(Error):  # Its own `wait` raises that.
                work.wait()


def _may_chain_calls(frame: FrameType | None) -> bool:
    """Whether a hook of DDP's asks for the future, whose callbacks may issue collectives.

    On another thread they would race with the next bucket's, as PowerSGD's do.
    """
    if torch._C._current_graph_task_id() == -1:
        return False
    while frame is not None and frame.f_globals.get("__name__") not in _UNCHAINED:
        if GradBucket in map(type, frame.f_locals.values()):
            return True
        frame = frame.f_back
    return False


def with_advice(error: Timeout) -> Timeout:
    advice = "the timeout is the call's, else the process group's, else the job's"
    return Timeout(f"{error}; {advice}", error.ranks)


@untraced
class Work(dist.Work):
    """It has succeeded once its `flight` has, or at once without one. `deliver` then runs, once."""

    def __init__(
        self,
        flight: Flight | None,
        outputs: Any,
        deliver: Callable[[], None] | None = None,
        completer: Completer | None = None,
    ) -> None:
        super().__init__()
        self._flight = flight
        self._outputs = outputs
        self._deliver = deliver
        self._completer = completer
        self._undeliverable: Exception | None = None
        self._future: torch.futures.Future[Any] | None = None
        if deliver is not None:
            _undelivered[id(self)] = self
        if _undelivered and flight is None:
            settle()

    def has_ended(self) -> bool:
        return self._flight is None or self._flight.test()

    def land(self) -> None:
        """Once it has ended."""
        with _delivering:
            deliver, self._deliver = self._deliver, None
            try:
                if self._flight is not None:
                    self._flight.wait()
                if deliver is not None:
                    deliver()
            except Error:
                pass  # `wait` raises it.
            except Exception as error:  # The thread may be here for another work.
                self._undeliverable = error
            finally:
                _undelivered.pop(id(self), None)

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        flight = self._flight
        if timeout and flight is not None and not flight.wait_for(timeout.total_seconds()):
            raise Timeout(f"the call is still running after {timeout.total_seconds()} s")
        try:
            if flight is not None:
                flight.wait()
        except Timeout as error:
            raise with_advice(error) from None
        finally:
            if _undelivered:
                settle()
        if self._undeliverable is not None:
            raise self._undeliverable
        return True

    def synchronize(self) -> None:
        self.wait()

    def source_rank(self) -> int:
        envelope = None if self._flight is None else self._flight.wait()
        if envelope is None:
            raise InvalidArgument("only a receive has a source")
        return max(int(envelope.source), 0)  # There is none while a fault is held back.

    _source_rank = source_rank

    def is_completed(self) -> bool:
        if not self.has_ended():
            return False
        settle()
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Any:
        if self.has_ended():
            try:
                self.wait()
            except RuntimeError as error:
                return error
        return None

    def result(self) -> Any:
        self.wait()
        return self._outputs

    def get_future(self) -> "torch.futures.Future[Any]":
        if self._future is None:
            # DDP crashes on a future that was given set_exception, but not on one whose callback
            # has raised.
            gpus = _device.holding(self._outputs)  # Orders the streams that callbacks use.
            ended: torch.futures.Future[Any] = torch.futures.Future(devices=gpus)
            self._future = ended.then(_outputs_or_raise)
            complete = functools.partial(self._complete, ended)
            if self._flight is None:
                complete()
            elif self._completer is None:  # Messages end in any order.
                alone = Completer()
                alone.submit(complete)
                alone.retire()
            elif _may_chain_calls(sys._getframe().f_back):
                complete()
            else:
                self._completer.submit(complete)
        return self._future

    def _complete(self, ended: "torch.futures.Future[Any]") -> None:
        try:
            self.wait()
        except Exception as error:
            if isinstance(error, Error) and len(failures) < _FAILURES_KEPT:
                failures.append(error)
            ended.set_result(_Failed(error))
        else:
            ended.set_result(self._outputs)


@untraced
class _Finished(Work):
    """Stands for every blocking call that has succeeded, to save making a work for each."""

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        return True

    def result(self) -> Any:
        raise InvalidArgument("only a call with async_op=True has a result and a future")

    get_future = result


_FINISHED = _Finished(None, None)


def finished() -> Work:
    if _undelivered:
        settle()
    return _FINISHED


class _Failed:
    def __init__(self, error: Exception) -> None:
        self.error = error


def _outputs_or_raise(ended: "torch.futures.Future[Any]") -> Any:
    outcome = ended.value()
    if isinstance(outcome, _Failed):
        raise outcome.error
    return outcome
