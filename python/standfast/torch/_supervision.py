"""Under `standfast run`, gives a script a supervised group where it asks for another backend's."""

import collections
import contextlib
import dataclasses
import functools
import inspect
import multiprocessing
import os
import types
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as stock

from standfast.torch import _backend
from standfast.torch._store import AgentStore
from standfast.torch._supervisor import Supervisor

_NAME = "standfast_supervised"
# Left to themselves, PyTorch's backends end a process that outlives a peer, or cannot be aborted
# while they connect. A variable that is set already stays.
_SETTINGS = {
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0",
    "TORCH_NCCL_ENABLE_MONITORING": "0",
    "TORCH_NCCL_DUMP_ON_TIMEOUT": "0",
    "TORCH_NCCL_USE_COMM_NONBLOCKING": "1",
}


@dataclasses.dataclass
class _Wish:
    """What the script has asked for."""

    name: str
    #: By the type of device.
    backends: dict[str, str]
    options: object
    timeout: timedelta
    helper: Callable[..., Any]

    def make(self, where: torch.device, store: AgentStore, name: str, rank: int, size: int) -> Any:
        made, _ = self.helper(
            *(size, rank, [], f"{where.type}:{self.backends[where.type]}", store, name),
            backend_options=self.options,
            timeout=self.timeout,
            device_id=None if where.index is None else where,
        )
        return made


def _unlisted(helper: Any) -> Callable[..., Any]:
    """PyTorch's own way to make a group of any backend, without its tables of the script's groups.

    An inner group is made on another thread, maybe never to the end, and no script may find it.
    """

    class Tables:
        def __getattr__(self, name: str) -> dict[Any, Any]:
            return collections.defaultdict(list)

    skipped = ("_register_pg_in_world", "_register_process_group", "_maybe_attach_flight_recorder")
    names = {**helper.__globals__, "_world": Tables()}
    names |= dict.fromkeys((*skipped, "is_initialized"), lambda *_, **__: None)
    return types.FunctionType(helper.__code__, names, helper.__name__, helper.__defaults__)


def _create(options: Any, wish: _Wish) -> _backend.ProcessGroup:
    devices = [device for device, name in wish.backends.items() if name != _backend.NAME]
    carrier = Supervisor(_backend.group_for(options), wish.make, devices, wish.timeout)
    # Not the other backend's name, on which PyTorch's C++ would take the group for that one's.
    name = f"supervised {wish.backends[devices[-1]]}"
    default = dist.default_pg_timeout
    group = _backend.ProcessGroup(options.store, carrier, default, name, list(wish.backends))
    # The backend's own default is no wish of the script's, so the job's --timeout applies.
    if wish.timeout != stock._get_default_timeout(dist.Backend(wish.name)):
        group.line.set_timeout(wish.timeout)
    return group


def _is_of_the_job(asked: dict[str, Any]) -> bool:
    if asked["global_ranks_in_group"]:
        return isinstance(stock._get_default_group(), _backend.ProcessGroup)
    if multiprocessing.parent_process() is not None:  # It has only inherited a rank's variables.
        return False
    place = str(asked["group_rank"]), str(asked["group_size"])
    return place == (os.environ.get("RANK"), os.environ.get("WORLD_SIZE"))


def _new_group(helper: Any, *given: Any, **named: Any) -> Any:
    asked = inspect.signature(helper).bind(*given, **named).arguments
    name = asked["backend"]
    config = stock.BackendConfig(name)
    backends = dict(config.get_device_backend_map())
    others = set(backends.values()) - {_backend.NAME}
    if not others or "fake" in others or not _is_of_the_job(asked):
        return helper(*given, **named)
    if not all(dist.is_backend_available(other) for other in others):
        return helper(*given, **named)  # Which says so.
    for variable, value in _SETTINGS.items():
        os.environ.setdefault(variable, value)
    wish = _Wish(name, backends, asked.get("backend_options"), asked["timeout"], _unlisted(helper))
    # A group that is bound to a device would be asked to split, for new groups and meshes.
    asked |= {"backend": f"cpu:{_NAME}", "backend_options": wish, "device_id": None}
    group, store = helper(**asked)
    with contextlib.suppress(KeyError):  # This rank is no member.
        stock._world.pg_map[group] = name, stock._world.pg_map[group][1]
        stock._world.pg_backend_config[group] = str(config)
    return group, store


def register() -> None:
    off = os.environ.get("STANDFAST_SUPERVISE", "").strip().lower() in ("0", "false", "no", "off")
    if off or "STANDFAST_AGENT" not in os.environ:
        return
    dist.Backend.register_backend(_NAME, _create, extended_api=True, devices=["cpu"])
    helper = stock._new_process_group_helper
    stock._new_process_group_helper = functools.wraps(helper)(functools.partial(_new_group, helper))
