"""Takes a device's tensors through pinned host memory, for Standfast's own transports."""

import contextlib
import threading
from typing import Any

import torch

from standfast._errors import Error
from standfast._native import Collective, Replay
from standfast.torch import _device, _work
from standfast.torch._call import Call, Flight, RefusalError, not_dense


def output_of(call: Call, rank: int) -> torch.Tensor | None:
    """The tensor that the call writes on this rank."""
    if call.kind in (Collective.reduce, Collective.gather) and rank != call.root:
        return None
    return call.tensor if call.out is None else call.out


def on_host(tensor: torch.Tensor, with_values: bool = True) -> torch.Tensor:
    """Waits until the caller's stream is done with the tensor. Any but a device's stays itself."""
    if (device := _device.of(tensor)) is None:
        return tensor
    if tensor.layout is not torch.strided:
        raise not_dense(tensor)
    _work.land_writers_of(tensor)
    try:
        twin = device.pinned_like(tensor)
    except RuntimeError as error:
        raise RefusalError(f"there is no pinned memory for the tensor: {error}") from None
    if with_values:
        _device.overwrite(twin, tensor)
    device.mark().synchronize()
    return twin


def stage(call: Call, rank: int) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """The call's two tensors in host memory. Delivering `call` then begins with the copy back."""
    # A replay that does its best may leave the output as it is.
    out = None if call.out is None else on_host(call.out, call.replay is Replay.best_effort)
    tensor = None if call.tensor is None else on_host(call.tensor)
    target, source, then = output_of(call, rank), tensor if out is None else out, call.deliver
    if target is None or source is None or target is source:
        return tensor, out

    def deliver() -> None:
        with _device.aside(_device.of(target)):
            _device.overwrite(target, source)
            if then is not None:
                then()

    call.deliver = deliver
    return tensor, out


class StagedReceive:
    """A receive into `twin`, which is copied to `target` once it is seen to have succeeded."""

    def __init__(self, flight: Flight, target: torch.Tensor, twin: torch.Tensor) -> None:
        self._flight = flight
        self._copy: tuple[torch.Tensor, torch.Tensor] | None = target, twin
        self._copying = threading.Lock()

    def test(self) -> bool:
        if ended := self._flight.test():
            with contextlib.suppress(Error):  # `wait` raises it.
                self.wait()
        return ended

    def wait_for(self, seconds: float) -> bool:
        return self._flight.wait_for(seconds) and self.test()

    def wait(self) -> Any:
        envelope = self._flight.wait()
        with self._copying:
            if self._copy is not None:
                with _device.aside(_device.of(self._copy[0])):
                    _device.overwrite(*self._copy)
                self._copy = None
        return envelope
