"""The "standfast" backend: the objects that stand for a process group in PyTorch."""

import itertools
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

from standfast import _process
from standfast._errors import InvalidArgument
from standfast._native import Group
from standfast.torch._announce import join_unless_launched
from standfast.torch._call import Carrier
from standfast.torch._carrier import LONGEST_NAME, OwnCarrier
from standfast.torch._line import Line
from standfast.torch._methods import Methods
from standfast.torch._untraced import untraced

NAME = "standfast"
_DEVICES = ("cpu", "cuda")
_HAS_BACKENDS = torch.__version__ >= "2.14"  # Whether one can be written in Python.

# C++ holds only the base of these, whose methods stop working once Python drops the object.
_kept: list[object] = []
_default_groups = itertools.count(1)


@untraced
class _UnderGroup(Methods):
    """What PyTorch finds under a group. Before version 2.14 only its Python can."""

    # PyTorch crashes if one of these is left out.
    supports_splitting = supports_coalescing = supports_shrinking = False
    supports_time_estimate = supports_reconfigure = supports_window = False

    def __init__(self, line: Line, name: str) -> None:
        self.line = line
        self._name = name

    def getBackendName(self) -> str:  # noqa: N802
        return self._name

    name = getBackendName

    def eager_connect_single_device(self, device: torch.device | None) -> None:
        """For `device_id=`. Links are made on first use."""

    @property
    def options(self) -> c10d.Backend.Options:
        return c10d.Backend.Options(self._name, self.line.timeout)


class Backend(_UnderGroup, c10d.Backend):
    def __init__(self, line: Line, name: str) -> None:
        c10d.Backend.__init__(self, line.rank, line.size)
        _UnderGroup.__init__(self, line, name)
        _kept.append(self)


@untraced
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
        self._store = store
        if _HAS_BACKENDS:
            dist.ProcessGroup.__init__(self, store, line.rank, line.size)
        else:  # A subclass cannot use the other constructor.
            dist.ProcessGroup.__init__(self, line.rank, line.size)
        self._backend_name = name
        self._name = self._description = ""
        _kept.append(self)
        self._devices = [torch.device(device) for device in devices]
        self._under: Any = (Backend if _HAS_BACKENDS else _UnderGroup)(line, name)
        self._under.supports_splitting = name == NAME
        if isinstance(self._under, Backend):
            self._set_default_backend(self.BackendType.CUSTOM)
            for device in self._devices:
                self._register_backend(device, self.BackendType.CUSTOM, self._under)

    def split_group(  # type: ignore[override]
        self,
        ranks: Sequence[int],
        *,
        timeout: timedelta | None = None,
        group_name: str,
        group_desc: str | None = None,
        **for_other_backends: object,
    ) -> "ProcessGroup | None":
        """As dist.split_group calls it: `ranks` are those of this rank's part, if it has one."""
        if self._backend_name != NAME:
            raise InvalidArgument(f"a supervised {self._backend_name} group cannot be split")
        if self.line.rank not in ranks:
            return None
        members = self.line.carrier.group.subgroup(ranks, _name_from(group_desc))
        store = c10d.PrefixStore(f"{group_name}/", self._store)
        part = ProcessGroup(store, OwnCarrier(members), timeout or self.line.timeout)
        part._name, part._description = group_name, group_desc or f"{self._description}:split"
        return part

    def merge_remote_group(self, *arguments: object, **keywords: object) -> NoReturn:
        """Before version 2.14 the base would return a group without a backend."""
        raise InvalidArgument(f"the {self._backend_name} backend cannot merge groups")

    # PyTorch's Python asks for these, which its C++ cannot answer before version 2.14.

    def _get_backend(self, device: torch.device) -> Any:
        if (kind := torch.device(device).type) not in [each.type for each in self._devices]:
            raise InvalidArgument(f"the {self._backend_name} group takes no {kind} tensors")
        return self._under

    def get_group_store(self) -> c10d.Store:
        return self._store

    @property
    def _device_types(self) -> list[torch.device]:
        return list(self._devices)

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


def _name_from(description: str | None) -> str | None:
    return None if description in (None, "undefined") else str(description)[:LONGEST_NAME]


def group_for(options: Any) -> Group:
    """The members of the process group that c10d is making. It waits for none of them."""
    if not options.global_ranks_in_group:
        join_unless_launched(options.store, options.group_rank, options.group_size)
    world = _process.init()
    if members := list(options.global_ranks_in_group):
        return world.subgroup(members, _name_from(getattr(options, "group_desc", None)))
    if (options.group_rank, options.group_size) != (world.rank, world.size):
        raise InvalidArgument(
            f"PyTorch takes this process for rank {options.group_rank} of {options.group_size}, "
            f"but it is rank {world.rank} of {world.size}. Unless a launcher has "
            "started the ranks, init_process_group must come before any other use of Standfast"
        )
    # An earlier default group may have been broken, by an abort or a deadline.
    number = next(_default_groups)
    return world if number == 1 else world.subgroup(range(world.size), f"world {number}")


def _create(options: Any, backend_options: object) -> ProcessGroup | Backend:
    # PyTorch does not say what else the group is to have, and drops that if it is given a group.
    asked = sys._getframe(1).f_locals["backend_config"]
    alone = set(asked.get_device_backend_map().values()) == {NAME}
    if not (alone or _HAS_BACKENDS):
        raise InvalidArgument(f'a group of several backends, "{asked}", needs PyTorch 2.14')
    carrier = OwnCarrier(group_for(options))
    if alone:
        return ProcessGroup(options.store, carrier, options.timeout)
    return Backend(Line(carrier, options.timeout), NAME)


def register() -> None:
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=list(_DEVICES))
