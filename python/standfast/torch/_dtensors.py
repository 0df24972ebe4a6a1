"""DTensors as protected state: each rank keeps its own shard, and knows who has the same."""

import functools
import sys
import zlib
from collections.abc import Hashable
from typing import Any

import torch

from standfast._arrays import ArrayKind
from standfast._errors import Error
from standfast._holders import Peers

# What each kind of placement is made from.
_PLACEMENTS = {
    "Replicate": (),
    "Shard": ("dim",),
    "_StridedShard": ("dim", "split_factor"),
    "Partial": ("reduce_op",),
}


def _module(name: str = "") -> Any:
    """None unless the script has imported DTensor, which takes long."""
    return sys.modules.get(f"torch.distributed.tensor{name}")


def is_dtensor(value: object) -> bool:
    return (module := _module()) is not None and isinstance(value, module.DTensor)


def local(tensor: Any) -> torch.Tensor:
    """A DTensor's shard, which FSDP may swap for a padded one. Any other tensor is its own."""
    shard = getattr(tensor, "_local_tensor", tensor)
    if type(shard).__name__ == "AsyncCollectiveTensor":
        shard = shard.trigger_wait()
    return shard  # type: ignore[no-any-return]


def peers_of(tensor: Any, rank: int) -> Peers:
    """Those that hold the same shard."""
    return _ranks(tensor.device_mesh, tuple(p.is_replicate() for p in tensor.placements), rank)


def mesh_of(tensor: Any, rank: int) -> Peers:
    """Those that hold any shard."""
    return _ranks(tensor.device_mesh, (True,) * tensor.device_mesh.ndim, rank)


@functools.cache
def _ranks(mesh: Any, along: tuple[bool, ...], rank: int) -> Peers:
    if (place := mesh.get_coordinate()) is None:
        return frozenset({rank})
    index = tuple(slice(None) if whole else at for whole, at in zip(along, place, strict=True))
    return frozenset(mesh.mesh[index].flatten().tolist())


def partial_dimensions(gradient: Any, weight: Any) -> int:
    """A bit for each dimension of the mesh over which the gradient is still to be summed."""
    if not is_dtensor(gradient):
        return 0
    pairs = enumerate(zip(gradient.placements, weight.placements, strict=False))
    return sum(1 << at for at, (its, usual) in pairs if its.is_partial() and usual.is_replicate())


def zero_gradient(weight: Any, partial: int) -> Any:
    """`partial` is what `partial_dimensions` gave."""
    zeros: Any = torch.zeros_like(weight, dtype=getattr(weight, "grad_dtype", None))
    if not partial:
        return zeros
    module = _module()
    placements = [
        module.Partial() if partial >> at & 1 else each for at, each in enumerate(weight.placements)
    ]
    return _around(local(zeros), weight.device_mesh, placements, weight.shape, weight.stride())


def _around(shard: torch.Tensor, mesh: Any, placements: list[Any], shape: Any, stride: Any) -> Any:
    """Not `from_local`, which would move a shard that is offloaded to the mesh's device."""
    specs = _module("._dtensor_spec")
    whole = specs.TensorMeta(torch.Size(shape), tuple(stride), shard.dtype)
    spec = specs.DTensorSpec(mesh, tuple(placements), tensor_meta=whole)
    return _module().DTensor(shard, spec, requires_grad=False)


class DTensors:
    """An array kind whose elements are the local shard's, which is of the kind `plain`."""

    name = "dtensor"
    resizable = False

    def __init__(self, plain: ArrayKind) -> None:
        self._plain = plain
        self._mesh_names: dict[Any, str] = {}

    def owns(self, value: object) -> bool:
        return is_dtensor(value)

    def layout(self, value: Any) -> list[Any]:
        placements = []
        for each in value.placements:
            if (fields := _PLACEMENTS.get(type(each).__name__)) is None:
                raise TypeError(f"is a DTensor with the placement {each!r}, which cannot be saved")
            placements.append([type(each).__name__, *(getattr(each, field) for field in fields)])
        whole = [self._name(value.device_mesh), placements, list(value.shape), list(value.stride())]
        return [self._plain.layout(local(value)), *whole]

    def _name(self, mesh: Any) -> str:
        if (name := self._mesh_names.get(mesh)) is None:
            digest = zlib.crc32(repr((mesh.mesh.tolist(), mesh.mesh_dim_names)).encode())
            name = self._mesh_names[mesh] = f"{mesh.device_type}{list(mesh.shape)} {digest:08x}"
        return name

    def label(self, layout: list[Any]) -> tuple[str, list[int]]:
        return self._plain.label(layout[0])

    def address(self, value: Any) -> Hashable:
        shard = local(value)
        # Empty shards all lie at one address.
        return (self.name, self._plain.address(shard)) if shard.numel() else id(value)

    def allocate(self, layout: list[Any]) -> Any:
        shard, mesh_name, placements, shape, stride = layout
        mesh = next((mesh for mesh, name in self._mesh_names.items() if name == mesh_name), None)
        if mesh is None:
            raise Error(f"no protected tensor of this rank is on the device mesh {mesh_name}")
        kinds = _module(".placement_types")
        made = []
        for kind, *values in placements:
            made.append(getattr(kinds, kind)(**dict(zip(_PLACEMENTS[kind], values, strict=True))))
        return _around(self._plain.allocate(shard), mesh, made, shape, stride)

    def dense(self, value: Any) -> Any:
        shard = local(value)
        dense = self._plain.dense(shard)
        return value if dense is shard else dense

    def memory(self, value: Any) -> memoryview:
        return self._plain.memory(local(value))

    def assign(self, target: Any, source: Any) -> None:
        self._plain.assign(local(target), local(source))


class Tracker:
    """Whether DTensor has made its tracker of a device's generator, which it does on first use.

    That takes a broadcast, and overwrites the generator, so a replacement must not do it alone. The
    tracker keeps no numbers of its own, and a mesh of CPUs has none.
    """

    def __init__(self, mesh: Any) -> None:
        self._mesh = mesh
        self._random = _module("._random")

    def state_dict(self) -> bool | None:
        tracker = self._random._rng_tracker
        return None if tracker is None else bool(tracker.distribute_region_enabled)

    def load_state_dict(self, enabled: bool | None) -> None:
        random = self._random
        if enabled is None:
            random._rng_tracker = None
            return
        if random._rng_tracker is None:
            random._rng_tracker = random.OffsetBasedRNGTracker(self._mesh, run_state_sync=False)
        random._rng_tracker.distribute_region_enabled = enabled
