"""What the members of a supervised group must agree on, in words."""

import zlib
from collections.abc import Sequence

import torch

from standfast._errors import Mismatch
from standfast._native import Collective
from standfast.torch._call import Call, RefusalError, not_dense

REDUCTIONS = frozenset(
    {Collective.allreduce, Collective.reduce, Collective.reduce_scatter, Collective.reduce_scatterv}
)
_ROOTED = frozenset(
    {Collective.broadcast, Collective.reduce, Collective.gather, Collective.scatter}
)
_LONGEST_TABLE = 40  # In letters, so that the whole fits a label.


def describe(call: Call, rank: int, ranks: int) -> str:
    """Raises RefusalError if the call's own tensors do not fit each other."""
    if call.refusal:
        raise RefusalError(call.refusal)
    tensors = [each for each in (call.tensor, call.out) if each is not None]
    if not tensors:
        return call.kind.name
    first = tensors[0]
    for tensor in tensors:
        if tensor.layout is not torch.strided:
            raise not_dense(tensor)
        if (tensor.dtype, tensor.device) != (first.dtype, first.device):
            raise RefusalError(
                f"the input is {first.dtype} on {first.device}, "
                f"but the output is {tensor.dtype} on {tensor.device}"
            )
    dtype = str(first.dtype).removeprefix("torch.")
    words = [f"{call.kind.name} of {_amount(call, rank, ranks)} {dtype} on {first.device.type}"]
    if call.kind in REDUCTIONS:
        words.append(call.op)
    if call.kind in _ROOTED:
        if not 0 <= call.root < ranks:
            raise RefusalError(f"the root {call.root} is not one of the {ranks} ranks")
        words.append(f"root {call.root}")
    return ", ".join(words)


def _amount(call: Call, rank: int, ranks: int) -> str:
    given, taken = (0 if each is None else each.numel() for each in (call.tensor, call.out))
    counts, out_counts = list(call.counts or ()), list(call.out_counts or ())
    for table in (counts, out_counts):
        if table and (len(table) != ranks or min(table) < 0):
            raise RefusalError(f"the sizes {table} are not one for each of {ranks} ranks")
    at_root = ranks if rank == call.root else 0
    match call.kind:
        case Collective.allgather:
            amount, needed = str(given), (given, given * ranks)
        case Collective.gather:
            amount, needed = str(given), (given, given * at_root)
        case Collective.scatter:
            amount, needed = str(taken), (taken * at_root, taken)
        case Collective.reduce_scatter:
            amount, needed = str(taken), (taken * ranks, taken)
        case Collective.allgatherv:
            amount, needed = _shown(counts), (counts[rank], sum(counts))
        case Collective.reduce_scatterv:
            amount, needed = _shown(counts), (sum(counts), counts[rank])
        case Collective.alltoallv:
            amount, needed = "parts of", (sum(counts), sum(out_counts))
        case _:
            amount, needed = str(given), (given, 0 if call.out is None else given)
    if (given, taken) != needed:
        raise RefusalError(
            f"the input and the output have {given} and {taken} elements, "
            f"not {needed[0]} and {needed[1]}"
        )
    return amount


def _shown(table: list[int]) -> str:
    text = str(table)
    if len(text) <= _LONGEST_TABLE:
        return text
    return f"{text[: _LONGEST_TABLE // 2]}...] (checksum {zlib.crc32(text.encode()):08x})"


def require_paired(tables: torch.Tensor, members: Sequence[int], group: str) -> None:
    """Row r of `tables` has what rank r of an alltoallv sends to each, then what it expects."""
    sent, expected = tables.chunk(2, dim=1)
    for source, to in (sent != expected.T).nonzero()[:1].tolist():
        raise Mismatch(
            f'alltoallv on group "{group}": rank {members[source]} sends {int(sent[source, to])} '
            f"elements to rank {members[to]}, which expects {int(expected[to, source])}",
            sorted({members[source], members[to]}),
        )
