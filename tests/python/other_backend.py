"""A backend that Standfast has never heard of, and that can misbehave. It sends through its store.

It adds from the highest rank down, so its sums tell it from Standfast's own.
"""

import os
import signal
import sys
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

NAME = "other"
#: How many groups this process has built.
built = 0
#: The process dies in building the group with this number.
fatal_build = None
#: What each of the next collectives does wrong.
tricks = []
#: A collective that was told to "dawdle" goes on once this is set, and then sets `scribbled`.
go_on, scribbled = threading.Event(), threading.Event()


class Waker:
    """Ends a wait in PyTorch's C++ while the interpreter shuts down, as a peer's exit would."""

    def __init__(self, store):
        self._store, self._sleep = store, time.sleep

    def __del__(self):
        self._store.set("exiting", "")
        self._sleep(0.2)


class Done(dist.Work):
    def __init__(self, finish):
        super().__init__()
        self._finish = finish

    def wait(self, timeout=None):
        self._finish()
        return True


class Other(dist.ProcessGroup):
    def __init__(self, store, rank, size, timeout):
        global built
        super().__init__(rank, size)
        built += 1
        self._store, self._calls, self._abort_sticks = store, 0, False
        if built == fatal_build:
            os.kill(os.getpid(), signal.SIGKILL)

    def _exchange(self, tensor, output, combine):
        self._calls += 1
        key, trick = f"{self._calls}/", tricks.pop(0) if tricks else ""

        def finish():
            if trick == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if trick == "dawdle":
                go_on.wait()
                output.fill_(77)
                return scribbled.set()
            if trick == "wake at exit":
                sys.last_words = Waker(store := dist.HashStore())
                store.wait(["exiting"], timedelta(hours=1))
            if trick in ("fail", "rot", "stick"):
                self._abort_sticks = trick == "stick"
                raise RuntimeError("the wire has melted")
            self._store.set(f"{key}{self.rank()}", tensor.numpy().tobytes())
            parts = [bytearray(self._store.get(f"{key}{peer}")) for peer in range(self.size())]
            output.copy_(combine([torch.frombuffer(part, dtype=tensor.dtype) for part in parts]))

        return Done(finish)

    def allreduce(self, tensors, opts):
        if opts.reduceOp != dist.ReduceOp.SUM:
            raise ValueError("only sums are to be had")
        return self._exchange(tensors[0], tensors[0], lambda parts: sum(reversed(parts)))

    def broadcast(self, tensors, opts):
        return self._exchange(tensors[0], tensors[0], lambda parts: parts[opts.rootRank])

    def _allgather_base(self, output, tensor, opts):
        return self._exchange(tensor, output, torch.cat)

    def abort(self):
        if self._abort_sticks:
            from standfast.torch import _inner

            threading.Event().wait(10 * _inner.ABORT_SECONDS)

    def getBackendName(self):  # noqa: N802
        return NAME


dist.Backend.register_backend(NAME, Other, devices=["cpu"])
