"""Which of PyTorch's own collectives before the loop a replacement treats specially."""

import sys

from standfast._native import Replay

# Parameters and buffers come with the repair, and may be too large to record. An object cannot be
# put back on the root.
_REPLAYS = {
    ("torch.distributed.utils", "_sync_params_and_buffers"): Replay.best_effort,
    ("torch.nn.parallel.distributed", "_distributed_broadcast_coalesced"): Replay.best_effort,
    ("torch.distributed.distributed_c10d", "broadcast_object_list"): Replay.verify,
}
_CALLERS_SEARCHED = 8


def replay_for_caller() -> Replay:
    """For a broadcast or a scatter."""
    frame = sys._getframe(1).f_back
    for _ in range(_CALLERS_SEARCHED):
        if frame is None:
            break
        if replay := _REPLAYS.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name)):
            return replay
        frame = frame.f_back
    return Replay.restore
