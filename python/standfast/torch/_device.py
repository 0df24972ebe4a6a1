"""All that Standfast asks of a GPU.

Work that Standfast puts on a device has ended before a call is reported done. So any stream may
use the result, and nothing need be kept alive or recorded for the allocator past that point.
"""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import torch


class Device:
    """`runtime` is as the module torch.cuda. Any thread may call."""

    def __init__(self, where: torch.device, runtime: Any) -> None:
        self.where = where
        self._runtime = runtime
        self._of_thread = threading.local()

    def pinned_like(self, tensor: torch.Tensor) -> torch.Tensor:
        with self._runtime.device(self.where):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)

    def mark(self) -> Any:
        """An event that follows all that the calling thread's current stream has been given."""
        return self._runtime.current_stream(self.where).record_event()

    @contextlib.contextmanager
    def aside(self, after: Any = None) -> Iterator[None]:
        """Gives the block a stream that follows the event `after`, and then waits for it."""
        # Leaving a stream's block from another device would make a context on that one.
        with self._runtime.device(self.where):
            if not hasattr(self._of_thread, "stream"):
                self._of_thread.stream = self._runtime.Stream(self.where)
            stream = self._of_thread.stream
            if after is not None:
                stream.wait_event(after)
            with self._runtime.stream(stream):
                yield
            stream.synchronize()

    @property
    def generator(self) -> torch.Generator:
        generator: torch.Generator = self._runtime.default_generators[self.where.index]
        return generator

    def finish(self) -> None:
        """Waits for all streams."""
        self._runtime.synchronize(self.where)


@functools.cache
def _cuda(where: torch.device) -> Device:
    return Device(where, torch.cuda)


def of(tensor: torch.Tensor | None) -> Device | None:
    return _cuda(tensor.device) if tensor is not None and tensor.is_cuda else None


def holding(tensors: Iterable[torch.Tensor]) -> list[Any]:
    return list({tensor.device for tensor in tensors if tensor.is_cuda})


def in_use(tensors: Iterable[torch.Tensor]) -> Device | None:
    """That of the tensors, or else the current one if the script has started CUDA."""
    if (device := next(filter(None, map(of, tensors)), None)) is not None:
        return device
    if not torch.cuda.is_initialized():
        return None
    return _cuda(torch.device("cuda", torch.cuda.current_device()))


def aside(device: Device | None, after: Any = None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if device is None else device.aside(after)


def overwrite(target: torch.Tensor, source: torch.Tensor) -> None:
    """On any thread, whatever mode `target` was made in. On a device it only starts the copy."""
    with torch.inference_mode(target.is_inference()):
        target.data.copy_(source.detach().view(target.shape), non_blocking=True)
