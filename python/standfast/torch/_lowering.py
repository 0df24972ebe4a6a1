"""Turns c10d's tensors and lists of tensors into calls. A bad argument raises RefusalError."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from standfast._native import Collective
from standfast.torch._arguments import operator, unwrapped
from standfast.torch._call import Call, RefusalError


def _counts(parts: Sequence[Tensor], like: Tensor, ranks: int) -> list[int]:
    if len(parts) != ranks:
        raise RefusalError(f"the list has {len(parts)} tensors, not one for each of {ranks} ranks")
    for part in map(unwrapped, (like, *parts)):
        if part.layout is not torch.strided:
            raise RefusalError(f"a tensor has layout {part.layout}; only dense ones are supported")
        if (part.dtype, part.device) != (like.dtype, like.device):
            raise RefusalError(
                f"the list has a tensor of {part.dtype} on {part.device}, "
                f"beside one of {like.dtype} on {like.device}"
            )
    return [part.numel() for part in parts]


def _joined(parts: Sequence[Tensor], rows: int = 1) -> Tensor:
    """With more `rows`, each part is cut into that many, and each row has a piece of each part."""
    pieces = [unwrapped(part).detach().reshape(rows, part.numel() // rows) for part in parts]
    # Autocast leaves only the form with `out` alone.
    whole = pieces[0].new_empty(rows, sum(piece.shape[1] for piece in pieces))
    return torch.cat(pieces, dim=1, out=whole).view(-1)


def _copier(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> Callable[[], None]:
    def deliver() -> None:
        with torch.inference_mode(any(each.is_inference() for each in (*targets, *sources))):
            for target, source in zip(targets, sources, strict=True):
                target.data.copy_(source.reshape(target.shape))

    return deliver


def _into(parts: Sequence[Tensor], call: Call) -> Call:
    """Gives the call one output, which is then dealt to `parts`."""
    counts = [part.numel() for part in parts]
    call.out = parts[0].new_empty(sum(counts))
    call.deliver = _copier(parts, call.out.split(counts))
    return call


def allgather(parts: list[Tensor], tensor: Tensor, ranks: int) -> Call:
    counts = _counts(parts, tensor, ranks)
    if len(set(counts)) == 1:
        return _into(parts, Call(Collective.allgather, tensor))
    return _into(parts, Call(Collective.allgatherv, tensor, counts=counts))


def gather(parts: list[Tensor] | None, tensor: Tensor, root: int, ranks: int) -> Call:
    """`parts` is None except on the root."""
    call = Call(Collective.gather, tensor, root=root)
    if parts is None:
        return call
    _require_like(parts, tensor, ranks)
    return _into(parts, call)


def scatter(out: Tensor, parts: list[Tensor] | None, root: int, ranks: int) -> Call:
    if parts is None:
        return Call(Collective.scatter, None, out, root=root)
    _require_like(parts, out, ranks)
    return Call(Collective.scatter, _joined(parts), out, root=root)


def _require_like(parts: Sequence[Tensor], like: Tensor, ranks: int) -> None:
    if set(counts := _counts(parts, like, ranks)) != {like.numel()}:
        raise RefusalError(f"the list's tensors have {counts} elements, not {like.numel()} each")


def reduce_scatter(out: Tensor, parts: list[Tensor], reduce_op: Any, ranks: int) -> Call:
    counts, op = _counts(parts, out, ranks), operator(reduce_op, out)
    if len(set(counts)) == 1:
        return Call(Collective.reduce_scatter, _joined(parts), out, op)
    return Call(Collective.reduce_scatterv, _joined(parts), out, op, counts=counts)


def reduce_scatter_single(out: Tensor, tensor: Tensor, reduce_op: Any) -> Call:
    if reduce_op == ReduceOp.PREMUL_SUM:  # FSDP2 uses it for a divisor of the script's choice.
        _, factor = reduce_op.__getstate__()
        scaled = unwrapped(tensor).detach() * factor
        return Call(Collective.reduce_scatter, scaled.to(tensor.dtype), out)
    return Call(Collective.reduce_scatter, tensor, out, operator(reduce_op, tensor))


def alltoall(outputs: list[Tensor], inputs: list[Tensor], ranks: int) -> Call:
    if not inputs:
        raise RefusalError("the list of inputs is empty")
    counts, out_counts = _counts(inputs, inputs[0], ranks), _counts(outputs, inputs[0], ranks)
    call = Call(Collective.alltoallv, _joined(inputs), counts=counts, out_counts=out_counts)
    return _into(outputs, call)


def alltoall_single(
    out: Tensor, tensor: Tensor, out_rows: Sequence[int], rows: Sequence[int], ranks: int
) -> Call:
    """Always with tables, since ranks need not agree on whether they spell even splits out."""
    counts, out_counts = _split(tensor, rows, ranks), _split(out, out_rows, ranks)
    return Call(Collective.alltoallv, tensor, out, counts=counts, out_counts=out_counts)


def _split(tensor: Tensor, rows: Sequence[int], ranks: int) -> list[int]:
    length, *others = tensor.shape or (1,)
    if not rows and length % ranks:
        raise RefusalError(f"a tensor of {length} rows does not divide among {ranks} ranks")
    if rows and sum(rows) != length:
        raise RefusalError(f"the split sizes {list(rows)} do not add up to {length} rows")
    return [count * torch.Size(others).numel() for count in rows or [length // ranks] * ranks]


def _runs(*lists: Sequence[Tensor]) -> Iterator[tuple[tuple[Tensor, ...], ...]]:
    """Cuts lists of one length into stretches that can each travel as one tensor."""
    if len({len(each) for each in lists}) != 1 or not lists[0]:
        raise RefusalError(f"the lists have {[len(each) for each in lists]} tensors")
    rows = list(zip(*lists, strict=True))
    for row in rows:
        _counts(row, row[0], len(lists))
    for _, run in itertools.groupby(rows, lambda row: (row[0].dtype, row[0].device)):
        yield tuple(zip(*run, strict=True))


def allreduce_coalesced(tensors: Sequence[Tensor], reduce_op: Any) -> list[Call]:
    return [
        _into(run, Call(Collective.allreduce, _joined(run), op=operator(reduce_op, run[0])))
        for (run,) in _runs(tensors)
    ]


def _require_multiple(wholes: Sequence[Tensor], parts: Sequence[Tensor], ranks: int) -> None:
    for whole, part in zip(wholes, parts, strict=True):
        if whole.numel() != ranks * part.numel():
            raise RefusalError(f"{whole.numel()} elements are not {ranks} parts of {part.numel()}")


def allgather_coalesced(
    by_rank: Sequence[Sequence[Tensor]], inputs: Sequence[Tensor], ranks: int
) -> list[Call]:
    if len(by_rank) != ranks:
        raise RefusalError(f"there are {len(by_rank)} lists, not one for each of {ranks} ranks")
    calls = []
    for run, *outputs in _runs(inputs, *by_rank):
        for theirs in outputs:
            _require_multiple(theirs, run, 1)
        parts = [part for theirs in outputs for part in theirs]
        calls.append(_into(parts, Call(Collective.allgather, _joined(run))))
    return calls


def allgather_single_coalesced(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], ranks: int
) -> list[Call]:
    calls = []
    for wholes, run in _runs(outputs, inputs):
        _require_multiple(wholes, run, ranks)
        counts = [part.numel() for part in run]
        rows = run[0].new_empty(ranks, sum(counts))
        deliver = _copier(wholes, rows.split(counts, dim=1))
        calls.append(Call(Collective.allgather, _joined(run), rows, deliver=deliver))
    return calls


def reduce_scatter_single_coalesced(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], reduce_op: Any, ranks: int
) -> list[Call]:
    calls = []
    for run, wholes in _runs(outputs, inputs):
        _require_multiple(wholes, run, ranks)
        op = operator(reduce_op, run[0])
        calls.append(_into(run, Call(Collective.reduce_scatter, _joined(wholes, ranks), op=op)))
    return calls
