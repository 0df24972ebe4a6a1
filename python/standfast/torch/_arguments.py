"""Reads c10d's arguments, in their several spellings. A bad one raises RefusalError."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from standfast.torch._call import RefusalError

SUM = dist.ReduceOp.SUM  # Comparing with it is quicker than a look-up.
_OPS: dict[object, str] = {
    dist.ReduceOp.AVG: "average",
    dist.ReduceOp.PRODUCT: "product",
    dist.ReduceOp.MIN: "min",
    dist.ReduceOp.MAX: "max",
    dist.ReduceOp.BAND: "bit_and",
    dist.ReduceOp.BOR: "bit_or",
    dist.ReduceOp.BXOR: "bit_xor",
}
# As in PyTorch's other backends, arithmetic on booleans is logic.
_BOOL_OPS = {"sum": "bit_or", "max": "bit_or", "product": "bit_and", "min": "bit_and"}


def options(kind: Any, given: tuple[Any, ...], named: dict[str, Any], *fields: str) -> Any:
    """c10d also takes, in place of options, their `fields` and then a timeout."""
    if given and type(given[0]) is kind:
        return given[0]
    if "opts" in named:
        return named["opts"]
    opts = kind()
    spelled = {"root": "rootRank", "op": "reduceOp"}
    for name, value in {**dict(zip((*fields, "timeout"), given, strict=False)), **named}.items():
        if value is not None:
            setattr(opts, spelled.get(name, name), value)
    return opts


def as_list(tensors: Any) -> list[Tensor]:
    return [tensors] if type(tensors) is not list and isinstance(tensors, Tensor) else tensors


def flattened(tensors: Sequence[Any]) -> list[Tensor]:
    return [tensor for each in tensors for tensor in as_list(each)]


def only(tensors: Any) -> Any:
    """c10d wraps most arguments in a list of one."""
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise RefusalError(f"a call takes one tensor, not a list of {len(tensors)}")
    return tensors[0]


def listed(tensors: Any) -> list[Tensor]:
    """A list of tensors, which may be wrapped in that way."""
    return list(only(tensors) if tensors and not isinstance(tensors[0], Tensor) else tensors)


def unwrapped(tensor: Any) -> Any:
    """A wrapper has no memory of its own. A functional collective's stands for its one tensor."""
    if tensor is None or type(tensor) is Tensor:
        return tensor
    if hasattr(tensor, "trigger_wait"):
        return tensor.trigger_wait()
    if hasattr(tensor, "__tensor_flatten__"):
        kind = type(tensor).__name__
        raise RefusalError(f"a {kind} wraps other tensors: pass one of those, such as to_local()")
    return tensor


def operator(reduce_op: Any, tensor: Tensor) -> str:
    op = "sum" if reduce_op == SUM else _OPS.get(reduce_op.op)
    if op is None:
        raise RefusalError(f"ReduceOp.{reduce_op.op.name} is not supported")
    return _BOOL_OPS.get(op, op) if tensor.dtype is torch.bool else op
