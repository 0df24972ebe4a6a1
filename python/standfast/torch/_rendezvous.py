"""The c10d rendezvous under `standfast run`, mpirun and srun.

The agent holds the store. With PyTorch's own rendezvous rank 0 would, and could not be replaced.
"""

import functools
import itertools
import multiprocessing
import os
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any

from torch._C._distributed_c10d import Store
from torch.distributed.rendezvous import _rendezvous_handlers

from standfast import _process
from standfast.torch._store import AgentStore

_Meeting = Iterator[tuple[Store, int, int]]

_meetings = itertools.count()


def _query_of(url: str) -> dict[str, str]:
    return dict(urllib.parse.parse_qsl(urllib.parse.urlparse(url).query))


def _meet(stock: Callable[..., _Meeting], url: str, **options: Any) -> _Meeting:
    """Waits for nobody, since a replacement comes here alone."""
    place = {"rank": os.environ["RANK"], "world_size": os.environ["WORLD_SIZE"]}
    asked = _query_of(url)
    is_child = multiprocessing.parent_process() is not None
    if is_child or any(asked.get(name, value) != value for name, value in place.items()):
        yield from stock(url, **options)  # Some other set of processes than the job's ranks.
        return
    yield from _meet_at_agent(options)


def _meet_unless_told_where(stock: Callable[..., _Meeting], url: str, **options: Any) -> _Meeting:
    """mpirun and srun name no master. A script that does so itself keeps PyTorch's rendezvous."""
    if "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ and _names_rank(url):
        return stock(url, **options)
    return _meet_at_agent(options)


def _names_rank(url: str) -> bool:
    asked = _query_of(url)
    return all(name in asked or name.upper() in os.environ for name in ("rank", "world_size"))


def _meet_at_agent(options: dict[str, Any]) -> _Meeting:
    world = _process.init()
    # A group that is destroyed and made again must not find its old keys.
    store = AgentStore(f"c10d/{next(_meetings)}/")
    if "timeout" in options:
        store.set_timeout(options["timeout"])
    yield store, world.rank, world.size


def register() -> None:
    if "STANDFAST_AGENT" in os.environ:
        for scheme in ("env", "tcp"):
            _rendezvous_handlers[scheme] = functools.partial(_meet, _rendezvous_handlers[scheme])
    elif any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID")):
        stock = _rendezvous_handlers["env"]
        _rendezvous_handlers["env"] = functools.partial(_meet_unless_told_where, stock)
