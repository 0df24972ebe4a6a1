"""Makes a job of processes that no launcher of ours knows, such as those of `mp.spawn`."""

import hashlib
import multiprocessing.util
import os
import secrets
from pathlib import Path
from typing import Any

from torch.distributed import TCPStore

from standfast import _process

_LAUNCHERS = ("STANDFAST_AGENT", "TORCHELASTIC_RUN_ID", "PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID")


def _host() -> str:
    """Equal for processes that one agent can serve."""
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "net")]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return hashlib.sha256(repr((boot, namespaces, os.geteuid())).encode()).hexdigest()[:16]


def join_unless_launched(store: Any, rank: int, size: int) -> None:
    """Waits for all ranks, as long as the c10d `store` allows."""
    # A child inherits the variables of the launcher that started its parent.
    launched = multiprocessing.parent_process() is None and any(map(os.getenv, _LAUNCHERS))
    if launched or _process.has_joined():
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
