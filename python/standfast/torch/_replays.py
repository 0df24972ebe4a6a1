"""Which of PyTorch's own collectives before the loop a replacement treats specially."""

import sys
from typing import Any

from standfast._native import Replay, replaced

# Parameters and buffers come with the repair, and may be too large to record. An object cannot be
# put back on the root.
_REPLAYS = {
    ("torch.distributed.utils", "_sync_params_and_buffers"): Replay.best_effort,
    ("torch.nn.parallel.distributed", "_distributed_broadcast_coalesced"): Replay.best_effort,
    ("torch.distributed._state_dict_utils", "_broadcast_tensors"): Replay.best_effort,
    ("torch.distributed.tensor._collective_utils", "mesh_broadcast"): Replay.best_effort,
    ("torch.distributed.tensor._collective_utils", "mesh_scatter"): Replay.best_effort,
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
            if frame.f_code.co_name == "mesh_scatter" and replaced():
                _take_own_part(frame.f_locals)
            return replay
        frame = frame.f_back
    return Replay.restore


def _take_own_part(arguments: dict[str, Any]) -> None:
    """Past the record's end, this rank then has what its own script made, as after a broadcast."""
    if parts := arguments["scatter_list"]:
        mine = parts[arguments["mesh"].get_local_rank(arguments["mesh_dim"])]
        arguments["output"].detach().copy_(mine.detach())
