"""Sums sparse tensors, such as an embedding's gradients."""

import zlib
from typing import Any

import torch

from standfast._errors import Mismatch
from standfast._native import Collective
from standfast.torch._call import Call
from standfast.torch._line import Line
from standfast.torch._work import Work


def allreduce(line: Line, tensor: torch.Tensor, opts: Any) -> Work:
    """Entries are added in the order of the ranks. It blocks, since sizes come before the data."""

    def run(call: Call) -> None:
        line.run(call, opts, []).wait()

    rank, ranks = line.rank, line.size
    mine = tensor.detach().coalesce()
    form = zlib.crc32(repr((mine.shape, mine.sparse_dim(), mine.dtype)).encode())
    heads = torch.empty(ranks, 2, dtype=torch.int64, device=mine.device)
    run(Call(Collective.allgather, heads.new_tensor([mine._nnz(), form]), heads))
    entries, forms = heads.T.tolist()
    if forms[rank] != form:  # A fault is being held back.
        return Work(None, [tensor])
    if len(set(forms)) > 1:
        group, usual = line.carrier.group, max(forms, key=forms.count)
        members = zip(group.world_ranks, forms, strict=True)
        odd = sorted(member for member, theirs in members if theirs != usual)
        raise Mismatch(
            f'sparse allreduce on group "{group.name}": ranks disagree on shape, sparse dimensions '
            f"or type: the odd ones are {odd}",
            odd,
        )

    def gathered(rows: torch.Tensor) -> torch.Tensor:
        out = rows.new_empty(sum(entries), *rows.shape[1:])
        counts = [count * rows.shape[1:].numel() for count in entries]
        run(Call(Collective.allgatherv, rows, out, counts=counts))
        return out

    indices, values = gathered(mine.indices().T).split(entries), gathered(mine.values())
    total = mine.new_empty(mine.shape).sparse_resize_(
        mine.shape, mine.sparse_dim(), mine.dense_dim()
    )
    for where, what in zip(indices, values.split(entries), strict=True):
        part = torch.sparse_coo_tensor(where.T, what, mine.shape, check_invariants=False)
        total = total + part.coalesce()
    with torch.no_grad():
        tensor.copy_(total.coalesce())
    return Work(None, [tensor])
