"""Puts what another backend has delivered before the loop into the record that replacements get."""

import torch

from standfast import _native
from standfast._native import Collective, Group, Replay
from standfast.torch import _device, _staging
from standfast.torch._call import Call
from standfast.torch._carrier import OwnCarrier

_RECORD_BYTES = 16 * 2**20  # The library's limit, for each of the two kinds of result.


class Budget:
    """Spares the copies that the record would not keep. A replacement gets the same answers."""

    def __init__(self) -> None:
        self._needed = self._optional = 0

    def admits(self, call: Call, output: torch.Tensor) -> bool:
        if call.replay is Replay.best_effort:
            fits = self._optional + output.nbytes <= _RECORD_BYTES
            self._optional += output.nbytes if fits else 0
            return fits
        # The result that passes the limit still goes in, so that the library knows.
        had_room, self._needed = self._needed <= _RECORD_BYTES, self._needed + output.nbytes
        return had_room


def pass_through(alone: Group, call: Call, output: torch.Tensor, rank: int) -> None:
    """Records `output`, or on a replacement restores it, by a broadcast in a group of one."""
    replay = call.replay
    if replay is Replay.verify and (call.kind is not Collective.broadcast or rank != call.root):
        replay = Replay.restore
    data = torch.empty(output.numel(), dtype=output.dtype, device="cpu")
    _device.overwrite(data.view(output.shape), _staging.on_host(output))
    broadcast = Call(Collective.broadcast, data.view(torch.uint8), replay=replay)
    if (flight := OwnCarrier(alone).collective(broadcast, None, True)) is not None:
        flight.wait()
    if _native.replaced():
        _device.overwrite(output, data)
