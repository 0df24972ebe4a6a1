"""The "standfast" backend: the objects that stand for a process group in PyTorch."""

import itertools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

from standfast import _process
from standfast._errors import InvalidArgument
from standfast._native import Group
from standfast.torch._announce import join_unless_launched
from standfast.torch._call import Carrier
from standfast.torch._carrier import OwnCarrier
from standfast.torch._line import Line
from standfast.torch._methods import Methods

NAME = "standfast"
_DEVICES = ("cpu",)
_LONGEST_NAME = 32  # In letters, of which a group's name has room for so many in any alphabet.

# C++ holds only the base of these, whose methods stop working once Python drops the object.
_kept: list[object] = []
_default_groups = itertools.count(1)


class Backend(Methods, c10d.Backend):  # type: ignore[misc]
    """What PyTorch finds under a group, from version 2.14 on."""

    # PyTorch crashes if one of these is left out.
    supports_splitting = supports_coalescing = supports_shrinking = False
    supports_time_estimate = supports_reconfigure = supports_window = False

    def __init__(self, line: Line, name: str) -> None:
        c10d.Backend.__init__(self, line.rank, line.size)  # type: ignore[call-arg]
        self.line = line
        self._name = name

    def getBackendName(self) -> str:  # noqa: N802
        return self._name


class ProcessGroup(Methods, dist.ProcessGroup):  # type: ignore[misc]
    """`name` is the backend's, as the script has asked for it."""

    def __init__(
        self,
        store: c10d.Store,
        carrier: Carrier,
        timeout: timedelta,
        name: str = NAME,
        devices: Sequence[str] = _DEVICES,
    ) -> None:
        self.line = line = Line(carrier, timeout)
        dist.ProcessGroup.__init__(self, store, line.rank, line.size)
        self._backend_name = name
        self._name = self._description = ""
        _kept.append(self)
        if torch.__version__ >= "2.14":
            _kept.append(backend := Backend(line, name))
            self._set_default_backend(self.BackendType.CUSTOM)
            for device in devices:
                self._register_backend(torch.device(device), self.BackendType.CUSTOM, backend)

    # PyTorch's C++ looks these up by name.

    def getRank(self) -> int:  # noqa: N802
        return self.line.rank

    def getSize(self) -> int:  # noqa: N802
        return self.line.size

    def getBackendName(self) -> str:  # noqa: N802
        return self._backend_name

    def getGroupName(self) -> str:  # noqa: N802
        return self._name

    def setGroupName(self, name: str) -> None:  # noqa: N802
        self._name = name

    def getGroupDesc(self) -> str:  # noqa: N802
        return self._description

    def setGroupDesc(self, description: str) -> None:  # noqa: N802
        self._description = description


def group_for(options: Any) -> Group:
    """The members of the process group that c10d is making. It waits for none of them."""
    if not options.global_ranks_in_group:
        join_unless_launched(options.store, options.group_rank, options.group_size)
    world = _process.init()
    if members := list(options.global_ranks_in_group):
        name = getattr(options, "group_desc", "undefined")
        return world.subgroup(members, None if name == "undefined" else name[:_LONGEST_NAME])
    if (options.group_rank, options.group_size) != (world.rank, world.size):
        raise InvalidArgument(
            f"PyTorch takes this process for rank {options.group_rank} of {options.group_size}, "
            f"but it is rank {world.rank} of {world.size}. Unless a launcher has "
            "started the ranks, init_process_group must come before any other use of Standfast"
        )
    # An earlier default group may have been broken, by an abort or a deadline.
    number = next(_default_groups)
    return world if number == 1 else world.subgroup(range(world.size), f"world {number}")


def _create(options: Any, backend_options: object) -> ProcessGroup:
    return ProcessGroup(options.store, OwnCarrier(group_for(options)), options.timeout)


def register() -> None:
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=list(_DEVICES))
