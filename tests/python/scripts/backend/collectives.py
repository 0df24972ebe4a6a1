"""Results: beside Gloo's where it has the call, and beside the definition where it has not."""

import itertools

import torch
import torch.distributed as dist
from backend.common import NEXT, PREVIOUS, RANK, SIZE, gloo, needs, same_as_gloo, sample
from python_jobs import raised
from torch.distributed import ReduceOp

import standfast

FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int8, torch.uint8)
ARITHMETIC = (ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX)
BITWISE = (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)


def strided(tensor):
    """The same values, with gaps and in another order."""
    room = tensor.new_zeros(*reversed(tensor.shape), 2)
    return room[..., 0].permute(list(reversed(range(tensor.dim())))).copy_(tensor)


def case_every_operator_and_type():
    pairs = [*itertools.product(ARITHMETIC, FLOATS + INTEGERS), (ReduceOp.SUM, torch.complex64)]
    for op, dtype in [*pairs, *itertools.product(BITWISE, INTEGERS)]:
        results = []
        for group in (None, gloo()):
            everywhere, at_root = sample(67, dtype=dtype), sample(67, dtype=dtype, seed=1)
            dist.all_reduce(everywhere, op, group)
            dist.reduce(at_root, 1, op, group)
            results.append([everywhere, at_root] if RANK == 1 else [everywhere])
        rounding = 2 * torch.finfo(dtype).eps if dtype not in INTEGERS else 0
        torch.testing.assert_close(*results, rtol=rounding, atol=0, msg=f"{op} of {dtype}")


def case_averages_and_booleans():
    for dtype in FLOATS:
        x = torch.full((33,), RANK + 1, dtype=dtype)
        dist.all_reduce(x, ReduceOp.AVG)
        assert (x == 2).all()
    for op, result in zip(ARITHMETIC + BITWISE, ["1", "0", "0", "1", "0", "1", "1"], strict=True):
        flags = torch.tensor([RANK == 0, True, False])
        dist.all_reduce(flags, op)
        assert flags.view(torch.uint8).tolist() == [int(result), 1, 0], op


def moves(group, layout, async_op, dtype=torch.float32):
    """Every call that Gloo has in all versions, on tensors that `layout` has arranged."""
    results, works = {}, []

    def given(*shape):
        return layout(sample(*shape, dtype=dtype, seed=len(works)))

    def blanks(name, count, *shape):
        results[name] = [layout(torch.zeros(shape, dtype=dtype)) for _ in range(count)]
        return results[name]

    def run(call, *arguments):
        works.append(call(*arguments, group=group, async_op=async_op))

    results |= {"broadcast": given(2, 3), "all_reduce": given(2, 3)}
    run(dist.broadcast, results["broadcast"], 2)
    run(dist.all_reduce, results["all_reduce"])
    run(dist.all_gather, blanks("all_gather", SIZE, 2, 3), given(2, 3))
    run(dist.all_gather_into_tensor, *blanks("joined", 1, 2 * SIZE, 3), given(2, 3))
    run(dist.gather, given(2, 3), blanks("gather", SIZE, 2, 3) if RANK == 1 else None, 1)
    parts = [given(2, 3) * (part + 1) for part in range(SIZE)]
    run(dist.scatter, *blanks("scatter", 1, 2, 3), parts if RANK == 2 else None, 2)
    run(dist.reduce_scatter_tensor, *blanks("reduce_scatter", 1, 2, 3), given(2 * SIZE, 3))
    run(dist.all_to_all_single, *blanks("even", 1, 2 * SIZE, 3), given(2 * SIZE, 3))
    rows = [RANK + 2 * peer for peer in range(SIZE)]
    out_rows = [peer + 2 * RANK for peer in range(SIZE)]
    uneven = *blanks("uneven", 1, sum(out_rows), 3), given(sum(rows), 3)
    run(dist.all_to_all_single, *uneven, out_rows, rows)
    results["coalesced"] = [given(2, 3), given(5), given()]
    run(dist.all_reduce_coalesced, results["coalesced"])
    lists = [blanks(f"from {peer}", 2, 4) for peer in range(SIZE)]
    run(dist.all_gather_coalesced, lists, [given(4), given(4) * 2])
    run(dist.barrier)
    for work in reversed(works) if async_op else ():
        work.wait()
    return results


def case_every_call_on_dense_and_strided_tensors():
    for dtype in (torch.float32, torch.int64):
        expected = moves(gloo(), torch.clone, False, dtype)
        for layout, async_op in itertools.product((torch.clone, strided), (False, True)):
            torch.testing.assert_close(moves(None, layout, async_op, dtype), expected)


def case_every_call_in_any_mode_of_autograd():
    expected = moves(None, torch.clone, False, torch.float16)
    for mode in (torch.inference_mode(), torch.autocast("cpu")):
        with mode:
            torch.testing.assert_close(moves(None, torch.clone, True, torch.float16), expected)
    learners = moves(None, lambda x: torch.nn.Parameter(x.clone()), False, torch.float16)
    torch.testing.assert_close(learners, expected)


def case_cells_beside_a_view_are_untouched():
    matrix = torch.arange(12.0).view(3, 4) + 100 * RANK
    dist.broadcast(matrix[:, 1], 2)
    assert matrix[:, 1].tolist() == [201, 205, 209] and matrix[0, 0] == 100 * RANK


def case_lists_of_uneven_tensors():
    gathered = [torch.zeros(peer, 2) for peer in range(SIZE)]
    dist.all_gather(gathered, torch.full((RANK, 2), RANK + 1.0))
    assert [part.tolist() for part in gathered] == [[], [[2, 2]], [[3, 3], [3, 3]]]
    for lengths in ([2, 2, 2], [0, 1, 2]):
        mine = torch.zeros(lengths[RANK])
        parts = [torch.full((length,), RANK + 10.0 * to) for to, length in enumerate(lengths)]
        dist.reduce_scatter(mine, parts, ReduceOp.MAX)
        assert mine.tolist() == [2 + 10 * RANK] * lengths[RANK]
    received = [strided(torch.zeros(peer + 1, RANK)) for peer in range(SIZE)]
    dist.all_to_all(received, [torch.full((RANK + 1, to), 10.0 * RANK + to) for to in range(SIZE)])
    for peer, part in enumerate(received):
        assert part.tolist() == [[10 * peer + RANK] * RANK] * (peer + 1)


def case_in_place_and_empty_and_float8():
    whole = torch.full((SIZE, 2), RANK + 1.0)
    dist.all_gather_into_tensor(whole.view(-1), whole[RANK])
    assert whole.tolist() == [[1, 1], [2, 2], [3, 3]]
    dist.reduce_scatter_tensor(whole[RANK], whole.view(-1))
    assert whole[RANK].tolist() == [3 * (RANK + 1)] * 2
    swapped = torch.arange(SIZE) + 10 * RANK
    dist.all_to_all_single(swapped, swapped)
    assert swapped.tolist() == [RANK, 10 + RANK, 20 + RANK]
    dist.all_reduce(torch.empty(0, 3))
    dist.all_gather([torch.empty(0) for _ in range(SIZE)], torch.empty(0))
    small = torch.zeros(SIZE, dtype=torch.float8_e5m2)
    dist.all_gather_into_tensor(small, torch.tensor([RANK]).to(small.dtype))
    assert small.float().tolist() == [0, 1, 2]


def case_coalesced_calls():
    def coalesced(group):
        sums, wholes = [sample(3), sample(2, 2)], [torch.zeros(SIZE * 2), torch.zeros(SIZE * 3)]
        parts = [torch.zeros(2), torch.zeros(1)]
        with dist._coalescing_manager(group):
            for tensor in sums:
                dist.all_reduce(tensor, group=group)
        with dist._coalescing_manager(group, async_ops=True) as manager:
            for whole in wholes:
                dist.all_gather_into_tensor(whole, sample(len(whole) // SIZE), group)
        manager.wait()
        with dist._coalescing_manager(group):
            for part in parts:
                dist.reduce_scatter_tensor(part, sample(SIZE * len(part)), group=group)
        return sums, wholes, parts

    same_as_gloo(coalesced)
    mixed = [torch.ones(2), torch.ones(2, dtype=torch.int64), torch.ones(1)]
    dist.group.WORLD.allreduce_coalesced(mixed).wait()
    assert [each.tolist() for each in mixed] == [[3, 3], [3, 3], [3]]


def case_gathering_into_one_tensor():
    needs("2.14")
    whole = torch.zeros(SIZE) if RANK == 1 else None
    dist.gather_single(torch.tensor([RANK + 1.0]), whole, 1)
    assert RANK != 1 or whole.tolist() == [1, 2, 3]


def case_the_short_spellings_of_a_group():
    group, x = dist.group.WORLD, torch.tensor([RANK + 1.0], requires_grad=True)
    group.allreduce(x).wait()
    group.allreduce([x], ReduceOp.PRODUCT).wait()
    assert x.item() == 216
    y = torch.tensor([RANK])
    group.broadcast(y, root=2).wait()
    group.reduce(y, 1, ReduceOp.SUM).wait()
    assert y.item() == (6 if RANK == 1 else 2)


def case_sparse_sums():
    def summed(group):
        rows = torch.tensor([[RANK, 3, 3][: 2 * RANK]], dtype=torch.int64)  # Rank 0 has none.
        x = torch.sparse_coo_tensor(rows, sample(rows.shape[1], 2), (5, 2))
        dist.all_reduce(x, group=group, async_op=True).wait()
        assert x.is_coalesced()
        return x.indices(), x.values()

    same_as_gloo(summed)


def case_objects():
    objects = [{"from": RANK}, "text" * RANK]
    dist.broadcast_object_list(objects, src=1)
    assert objects == [{"from": 1}, "text"]
    everywhere, at_root, mine = [None] * SIZE, [None] * SIZE if RANK == 2 else None, [None]
    dist.all_gather_object(everywhere, [RANK] * RANK)
    dist.gather_object([RANK] * RANK, at_root, dst=2)
    assert everywhere == [[], [1], [2, 2]] and at_root in (None, everywhere)
    dist.scatter_object_list(mine, at_root, src=2)
    assert mine == [[RANK] * RANK]
    if RANK == 0:
        dist.send_object_list([{"a": 1}, None], dst=1)
    elif RANK == 1:
        assert dist.recv_object_list(objects, src=0) == 0 and objects == [{"a": 1}, None]


def case_messages():
    ring = [strided(torch.zeros(2, 50_000)), torch.zeros(1)]
    operations = [dist.P2POp(dist.irecv, ring[tag], PREVIOUS, tag=-tag) for tag in (1, 0)]
    operations += [
        dist.P2POp(dist.isend, strided(torch.full(each.shape, RANK + tag / 2)), NEXT, tag=-tag)
        for tag, each in enumerate(ring)
    ]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert (ring[0] == PREVIOUS).all() and ring[1].item() == PREVIOUS + 0.5
    x = torch.tensor([RANK])
    if RANK == 1:
        assert sorted((dist.recv(x, tag=5), x.item()) for _ in range(2)) == [(0, 0), (2, 2)]
        assert "36 bytes" in str(raised(dist.recv, x, 0, tag=6))
    else:
        dist.send(x, 1, tag=5)
    if RANK == 0:
        dist.send(torch.ones(9), 1, tag=6)


def case_tensors_without_the_backend():
    x = torch.full((4, 4), RANK + 1.0, dtype=torch.bfloat16)
    standfast.init().allreduce(x[:, 1])
    assert x.tolist() == [[RANK + 1, 6, RANK + 1, RANK + 1]] * 4
    odd = torch.ones(2, device="meta" if RANK == 1 else "cpu")
    assert raised(standfast.init().allreduce, odd).ranks == [1]


def case_a_result_leaves_a_tensor_that_backward_needs_usable():
    weight = torch.ones(2, 3, requires_grad=True)
    reduced, parts = strided(torch.ones(2, 3)), [torch.zeros(2, 3) for _ in range(SIZE)]
    loss = (weight * reduced + weight * parts[NEXT]).sum()
    dist.all_reduce(reduced)
    dist.all_gather(parts, torch.full((2, 3), 10.0 * RANK))
    loss.backward()
    assert weight.grad.unique().tolist() == [SIZE + 10 * NEXT]


def case_a_premultiplied_sum_keeps_the_type():
    for factor in (0.5, torch.tensor([0.5])):
        out, whole = (torch.full((n,), 2.0, dtype=torch.bfloat16) for n in (1, SIZE))
        dist.reduce_scatter_tensor(out, whole, dist._make_nccl_premul_sum(factor))
        assert out.item() == SIZE and whole.tolist() == [2] * SIZE
