"""Sums sparse tensors, such as an embedding's gradients."""

import zlib
from collections.abc import Callable

import torch

from standfast._errors import Mismatch
from standfast._native import Collective
from standfast.torch._call import Call


def allreduce(tensor: torch.Tensor, rank: int, ranks: int, run: Callable[[Call], object]) -> None:
    """`run` waits for a call. Entries are added in the order of the ranks."""
    mine = tensor.detach().coalesce()
    form = zlib.crc32(repr((mine.shape, mine.sparse_dim())).encode())
    heads = torch.empty(ranks, 2, dtype=torch.int64, device=mine.device)
    run(Call(Collective.allgather, heads.new_tensor([mine._nnz(), form]), heads))
    entries, forms = heads.T.tolist()
    if forms[rank] != form:  # A fault is being held back.
        return
    if odd := [peer for peer in range(ranks) if forms[peer] != max(forms, key=forms.count)]:
        raise Mismatch(f"ranks disagree on a sparse tensor's shape: the odd ones are {odd}", odd)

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
