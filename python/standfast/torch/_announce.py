"""Makes a job of processes that no launcher of ours knows, such as those of `mp.spawn`."""

import hashlib
import multiprocessing.util
import os
import secrets
from pathlib import Path
from typing import Any

from torch._C._distributed_c10d import TCPStore

from standfast import _process

_LAUNCHERS = ("STANDFAST_AGENT", "TORCHELASTIC_RUN_ID")
# These may have started a shell or a script, which in turn starts the ranks.
_STEP_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def _is_launched(size: int) -> bool:
    if multiprocessing.parent_process() is not None:  # It has only inherited the variables.
        return False
    return any(map(os.getenv, _LAUNCHERS)) or str(size) in map(os.getenv, _STEP_SIZES)


def _host() -> str:
    """Equal for processes that one agent can serve."""
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "net")]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return hashlib.sha256(repr((boot, namespaces, os.geteuid())).encode()).hexdigest()[:16]


def join_unless_launched(store: Any, rank: int, size: int) -> None:
    """Waits for all ranks, as long as the c10d `store` allows."""
    if _is_launched(size) or _process.has_joined():
        return
    if rank == 0:
        store.set("standfast/job", secrets.token_hex(16))
    store.set(f"standfast/{rank}", f"{_host()} {os.getpid()}")
    announcement = {
        "JOB": store.get("standfast/job").decode(),
        "RANK": str(rank),
        "PROCESSES": " ".join(store.get(f"standfast/{peer}").decode() for peer in range(size)),
    }
    # Rank 0 may hold the store, and end as soon as it has joined.
    store.set(f"standfast/{rank} has read", "")
    if rank == 0:
        store.wait([f"standfast/{peer} has read" for peer in range(size)])
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    if isinstance(store, TCPStore):
        announcement |= {"ADDRESS": store.host, "PORT": str(store.port)}
    _process.join_announced(announcement)
    if multiprocessing.parent_process() is not None:  # If it was forked, it runs no exit handlers.
        multiprocessing.util.Finalize(None, _process.leave, exitpriority=0)
