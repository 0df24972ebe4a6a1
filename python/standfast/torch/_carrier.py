"""Carries a process group's calls over Standfast's own transports."""

from typing import Any

import torch
from torch._C import _to_dlpack

from standfast import _native
from standfast._errors import InvalidArgument
from standfast._native import Group
from standfast.torch import _staging
from standfast.torch._call import Call, Flight, RefusalError, not_dense
from standfast.torch._signature import REDUCTIONS

LONGEST_NAME = 32  # In letters, of which a group's name has room for so many in any alphabet.


def _memory(tensor: torch.Tensor | None, reduced: bool = False) -> Any:
    if tensor is None:
        return None
    if not tensor.is_cpu:
        raise RefusalError(f"the tensor is on {tensor.device}, not in CPU or CUDA memory")
    if tensor.layout is not torch.strided:
        raise not_dense(tensor)
    if tensor.is_conj() or tensor.is_neg():
        raise RefusalError("the tensor is a lazily conjugated or negated view: resolve it first")
    if not reduced and tensor.itemsize == 1 and tensor.is_floating_point():
        tensor = tensor.view(torch.uint8)
    try:
        return _to_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise RefusalError(f"the tensor does not share its memory: {error}") from None


def _message(call: str, tensor: torch.Tensor) -> tuple[torch.Tensor, Any]:
    """The tensor in host memory, and that memory."""
    try:
        host = tensor if tensor.is_cpu else _staging.on_host(tensor)
        return host, _memory(host)
    except RefusalError as refusal:
        raise InvalidArgument(f"{call}: {refusal}") from None


class OwnCarrier:
    def __init__(self, group: Group) -> None:
        self.group = group

    def collective(self, call: Call, timeout: float | None, wait: bool) -> Flight | None:
        refusal = call.refusal
        try:
            reduced = call.kind in REDUCTIONS
            tensor, target = call.tensor, call.out
            if not ((tensor is None or tensor.is_cpu) and (target is None or target.is_cpu)):
                tensor, target = _staging.stage(call, self.group.rank)
            memory, out = _memory(tensor, reduced), _memory(target, reduced)
        except RefusalError as error:
            memory, out, refusal = None, None, str(error)
        return _native.issue(
            self.group,
            call.kind,
            memory,
            out,
            call.op,
            call.root,
            call.counts,
            call.out_counts,
            None,
            timeout,
            call.replay,
            refusal,
            wait,
        )

    def send(self, tensor: torch.Tensor, to: int, tag: int, timeout: float | None) -> Flight:
        _, memory = _message("send", tensor)
        return self.group.send(memory, to, tag, timeout=timeout, wait=False)

    def recv(
        self, tensor: torch.Tensor, source: int | None, tag: int, timeout: float | None
    ) -> Flight:
        host, memory = _message("recv", tensor)  # With its values, since a message may be short.
        flight = self.group.recv(memory, source, tag, timeout=timeout, wait=False)
        return flight if host is tensor else _staging.StagedReceive(flight, tensor, host)

    def abort(self) -> None:
        self.group.abort()

    def close(self) -> None:
        """Dropping the group is all that it takes."""
