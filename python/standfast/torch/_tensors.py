"""Tensors and PyTorch's generators, as protected state sees them."""

import ctypes
from collections.abc import Hashable
from typing import Any

import torch

from standfast.torch import _device

_ON_GPU = "cuda"


def _is_dense(tensor: torch.Tensor) -> bool:
    """Whether the elements fill their memory, in any order of the dimensions."""
    if tensor.is_contiguous():
        return True
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return tensor.permute(order).is_contiguous()


def _is_plain(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided


class Tensors:
    """Keeps strides, because a kernel's choice of loop, and so its rounding, can depend on them."""

    name = "torch"
    resizable = False
    #: The GPU of the state seen so far. A replacement may have another one than its predecessor.
    _gpu: _device.Device | None = None

    def owns(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def layout(self, value: torch.Tensor) -> list[Any]:
        if not _is_plain(value) or value.is_quantized:
            raise TypeError(
                f"is a {type(value).__name__} of layout {value.layout} and dtype {value.dtype}, "
                "and only plain dense tensors can be repaired"
            )
        strides = list(value.stride()) if _is_dense(value) else None
        layout = [str(value.dtype).removeprefix("torch."), list(value.shape), strides]
        if value.is_cpu:
            return layout
        if (device := _device.of(value)) is None:
            raise TypeError(f"is on {value.device}, and only CPU and CUDA tensors can be repaired")
        if self._gpu not in (None, device):
            raise TypeError(f"is on {value.device}, and a rank's state can be on only one GPU")
        self._gpu = device
        return [*layout, _ON_GPU]

    def label(self, layout: list[Any]) -> tuple[str, list[int]]:
        return layout[0], layout[1]

    def address(self, value: torch.Tensor) -> Hashable:
        if not _is_plain(value):
            return id(value)
        return value.data_ptr(), value.dtype, value.shape, value.stride()

    def allocate(self, layout: list[Any]) -> torch.Tensor:
        name, shape, strides, *place = layout
        where = (
            self._gpu.where if place and self._gpu is not None else torch.device(*place or ["cpu"])
        )
        dtype = getattr(torch, name)
        if strides is None:
            return torch.empty(shape, dtype=dtype, device=where)
        return torch.empty_strided(shape, strides, dtype=dtype, device=where)

    def dense(self, value: torch.Tensor) -> torch.Tensor:
        if (device := _device.of(value)) is not None:
            device.finish()  # Any stream may have written it.
            host = torch.empty(value.shape, dtype=value.dtype, device="cpu")
            return host.copy_(value.detach())
        return value if value.is_contiguous() else value.detach().contiguous()

    def memory(self, value: torch.Tensor) -> memoryview:
        # Not by way of .numpy(), which would make the tensor's storage fixed in size for good.
        if value.nbytes == 0:
            return memoryview(bytearray())
        return memoryview((ctypes.c_char * value.nbytes).from_address(value.data_ptr())).cast("B")

    def assign(self, target: torch.Tensor, source: torch.Tensor) -> None:
        # An expanded dimension is one element seen many times, and copy_ refuses to write those.
        once = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in target.stride())
        target.detach()[once].copy_(source[once])
        if (device := _device.of(target)) is not None:
            device.finish()  # Any stream may read it.


class TorchStream:
    _has_flat_state = True

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator

    def state_dict(self) -> bytes:
        state = self._generator.get_state()
        return ctypes.string_at(state.data_ptr(), state.nbytes)

    def load_state_dict(self, state: bytes) -> None:
        self._generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))

    def seed(self, seed: int) -> None:
        self._generator.manual_seed(seed)

    def origin(self) -> int:
        return self._generator.initial_seed()
