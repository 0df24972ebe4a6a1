"""A GPU made of CPU memory, which does no copy until something waits for it.

So code that leaves out a wait between two streams, or between a stream and the host, gets stale
data. It stands where torch.cuda does, under Standfast's own device layer.
"""

import contextlib
import threading

import torch

from standfast.torch import _device, _tensors

_LATE = ("copy_", "fill_", "add_")
_READING = ("cat", "clone", "tolist", "reshape", "contiguous")
_running = threading.RLock()
_of_thread = threading.local()
_streams = []


class Event:
    def __init__(self, stream):
        self._stream, self._position = stream, len(stream.tasks)

    def synchronize(self):
        with _running:
            while self._stream.done < self._position:
                task, self._stream.tasks[self._stream.done] = (
                    self._stream.tasks[self._stream.done],
                    None,
                )
                self._stream.done += 1
                task()


class Stream:
    def __init__(self, where=None):
        self.tasks, self.done = [], 0
        _streams.append(self)

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        self.tasks.append(event.synchronize)

    def synchronize(self):
        Event(self).synchronize()


_default = Stream()


def current_stream(where=None):
    return getattr(_of_thread, "stream", _default)


@contextlib.contextmanager
def stream(chosen):
    before, _of_thread.stream = current_stream(), chosen
    try:
        yield
    finally:
        _of_thread.stream = before


def synchronize(where=None):
    for each in list(_streams):
        each.synchronize()


class OnDevice(torch.Tensor):
    is_cpu = False

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in _READING:
            current_stream().synchronize()
        if name not in _LATE:
            return super().__torch_function__(function, types, args, kwargs)

        def task():
            with torch._C.DisableTorchFunctionSubclass():
                function(*args, **kwargs)

        current_stream().tasks.append(task)
        crosses = name == "copy_" and type(args[0]) is not type(args[1])
        if crosses and not kwargs.get("non_blocking"):
            current_stream().synchronize()
        return args[0]


class _Runtime:
    Stream, stream, current_stream = Stream, staticmethod(stream), staticmethod(current_stream)
    synchronize, device = staticmethod(synchronize), contextlib.nullcontext


class _StandIn(_device.Device):
    generator = torch.Generator()

    def pinned_like(self, tensor):
        return torch.full(tensor.shape, 99, dtype=tensor.dtype)


DEVICE = _StandIn(torch.device("cpu"), _Runtime())


def install(patch=setattr):
    patch(_device, "of", lambda tensor: DEVICE if isinstance(tensor, OnDevice) else None)
    # Or a whole collective would count as one operation on the tensor.
    patch(torch.distributed.distributed_c10d, "has_torch_function", lambda _: False)
    patch(_tensors, "_is_plain", lambda tensor: tensor.layout is torch.strided)


def promised(values):
    """A tensor that gets these values when the current stream comes to it."""
    values = torch.as_tensor(values).clone().as_subclass(OnDevice)
    return torch.full(values.shape, -5, dtype=values.dtype).as_subclass(OnDevice).copy_(values)
