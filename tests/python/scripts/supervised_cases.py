"""A script of three ranks that names another backend and never calls `protect`."""

from datetime import timedelta

import other_backend
import torch
import torch.distributed as dist
from python_jobs import raised, report, table

import standfast

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
ranks = range(size)
other = dist.new_group(backend=other_backend.NAME)
cases = []


@cases.append
def the_script_sees_its_own_backend():
    assert dist.get_backend() == "gloo" and dist.get_backend(other) == other_backend.NAME
    assert dist.get_backend_config() == "cpu:gloo,cuda:gloo"
    assert len(dist.distributed_c10d._world.pg_map) == 2 and other_backend.built == 0


@cases.append
def gloo_moves_the_data():
    """Its sums have other bits than Standfast's, and the same as with no supervision."""
    values = torch.randn(5000, generator=torch.Generator().manual_seed(rank))
    supervised, plain, own = values.clone(), values.clone(), values.numpy().copy()
    dist.all_reduce(supervised)
    store = dist.PrefixStore("plain", dist.distributed_c10d._get_default_store())
    dist.ProcessGroupGloo(store, rank, size).allreduce([plain]).wait()
    standfast.init().allreduce(own)
    assert torch.equal(supervised, plain) and not torch.equal(supervised, torch.from_numpy(own))


@cases.append
def an_unknown_backend_moves_the_data():
    tensor = torch.tensor([[1.0, 1e8, -1e8][rank]])
    dist.all_reduce(tensor, group=other)
    assert tensor.item() == 1.0 and other_backend.built == 1  # From the lowest rank up it is 0.


@cases.append
def reductions():
    for op, dtype, expected in [
        ("SUM", torch.bfloat16, 6),
        ("SUM", torch.complex64, 6),
        ("PRODUCT", torch.int64, 6),
        ("MIN", torch.float16, 1),
        ("MAX", torch.uint8, 3),
        ("BXOR", torch.int32, 0),
    ]:
        tensor = torch.full((2, 3), rank + 1, dtype=dtype)
        dist.all_reduce(tensor[:, 1], getattr(dist.ReduceOp, op))
        assert tensor.tolist() == [[rank + 1, expected, rank + 1]] * 2, op
    flags = torch.tensor([rank == 1, False, True])
    dist.all_reduce(flags)
    assert flags.tolist() == [True, False, True]
    tensor = torch.tensor(rank + 1.0)
    dist.reduce(tensor, 2)
    assert tensor.item() == (6 if rank == 2 else rank + 1)
    out = torch.empty(2)
    dist.reduce_scatter_tensor(out, torch.arange(6.0) + rank)
    assert out.tolist() == [6 * rank + 3, 6 * rank + 6]
    out = torch.empty(rank + 1)
    dist.reduce_scatter(out, [torch.full((peer + 1,), float(peer + rank)) for peer in ranks])
    assert out.tolist() == [3 * rank + 3] * (rank + 1)


@cases.append
def moves():
    tensor = torch.tensor([rank], dtype=torch.int16)
    dist.broadcast(tensor, 1)
    assert tensor.item() == 1
    parts = [torch.empty(peer) for peer in ranks]
    dist.all_gather(parts, torch.full((rank,), float(rank)))
    assert [part.tolist() for part in parts] == [[], [1], [2, 2]]
    whole = torch.empty(size, 2)
    dist.all_gather_into_tensor(whole, torch.full((1, 2), float(rank)))
    assert whole.tolist() == [[peer] * 2 for peer in ranks]
    parts = [torch.empty(()) for _ in ranks] if rank == 1 else None
    dist.gather(torch.tensor(rank * 2.0), parts, 1)
    assert parts is None or [part.item() for part in parts] == [0, 2, 4]
    dist.scatter(out := torch.empty(()), parts, 1)
    assert out.item() == rank * 2
    out = torch.empty(rank * size, dtype=torch.int64)
    dist.all_to_all_single(out, torch.tensor([1, 2, 2]) + 10 * rank, [rank] * size, [0, 1, 2])
    assert out.tolist() == [rank + 10 * peer for peer in ranks for _ in range(rank)]
    dist.all_reduce(torch.empty(0))
    dist.all_gather_object(objects := [None] * size, {"rank": rank})
    assert objects == [{"rank": peer} for peer in ranks]
    dist.barrier()


@cases.append
def subgroups_and_messages():
    pair = dist.new_group([2, 0])
    if rank != 1:
        dist.all_reduce(tensor := torch.tensor([rank + 1]), group=pair)
        assert tensor.item() == 4
        dist.destroy_process_group(pair)
    taken = torch.empty(1)
    batch = [
        dist.P2POp(dist.isend, torch.tensor([float(rank)]), (rank + 1) % size),
        dist.P2POp(dist.irecv, taken, (rank - 1) % size),
    ]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    assert taken.item() == (rank - 1) % size


@cases.append
def calls_overlap_the_script():
    if rank != 0:
        table().get("issued", 60)
    tensors = [torch.full((3,), float(number)) for number in range(4)]
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    if rank == 0:
        assert not works[0].is_completed()
        table().set("issued", b"")
    assert works[-1].get_future().wait()[0].tolist() == [9] * 3
    assert [tensor[0].item() for tensor in tensors] == [0, 3, 6, 9]


@cases.append
def disagreements_are_named():
    def fails(kind, culprits, phrase, call, *arguments, **keywords):
        error = raised(call, *arguments, **keywords)
        assert (type(error), error.ranks) == (kind, culprits) and phrase in str(error), repr(error)
        report("error", str(error))

    odd, tensor = rank == 1, torch.ones(4)
    mismatch, invalid = standfast.Mismatch, standfast.InvalidArgument
    fails(mismatch, [1], "allreduce of 3 float32", dist.all_reduce, tensor[odd:])
    fails(mismatch, [1], "float64", dist.all_reduce, tensor.double() if odd else tensor)
    fails(
        mismatch,
        [1],
        "max",
        dist.all_reduce,
        tensor,
        dist.ReduceOp.MAX if odd else dist.ReduceOp.SUM,
    )
    fails(mismatch, [1], "root 1", dist.broadcast, tensor, int(odd))
    fails(mismatch, [1], "barrier", dist.barrier if odd else lambda: dist.all_reduce(tensor))
    whole = torch.empty(12 + odd)
    fails(invalid, [1], "4 and 13 elements", dist.all_gather_into_tensor, whole, tensor)
    sizes = [1, 2, 1] if odd else [2, 1, 1]
    arguments = torch.empty(6 if rank == 0 else 3), tensor, [2 if rank == 0 else 1] * 3, sizes
    fails(mismatch, [0, 1], "rank 1 sends 1 elements to rank 0", dist.all_to_all_single, *arguments)
    fails(invalid, [0, 1, 2], "only sums", dist.all_reduce, tensor, dist.ReduceOp.MIN, group=other)
    for group in (None, other):
        dist.all_reduce(tensor, group=group)
    assert tensor.tolist() == [9] * 4


@cases.append
def a_failure_of_the_backend_breaks_the_group_and_a_late_write_goes_nowhere():
    other_backend.tricks.append(["fail", "dawdle", ""][rank])
    error = raised(dist.all_reduce, tensor := torch.ones(4), group=other)
    assert type(error) is standfast.Aborted and error.ranks == [0], repr(error)
    assert "the wire has melted" in str(error)
    if rank == 1:
        other_backend.go_on.set()
        assert other_backend.scribbled.wait(60)
    assert tensor.tolist() == [1] * 4
    assert type(raised(dist.all_reduce, tensor, group=other)) is standfast.Aborted
    standfast.init().barrier()
    dist.all_reduce(tensor)  # Gloo was aborted with it, and is built again.
    assert tensor.tolist() == [3] * 4


@cases.append
def a_stall_has_the_groups_deadline():
    group = dist.new_group(
        backend=other_backend.NAME, timeout=timedelta(seconds=600 if rank else 0.2)
    )
    other_backend.tricks.append("wake at exit")
    if rank == 0:
        table().get("1 has issued", 60), table().get("2 has issued", 60)
    work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
    table().set(f"{rank} has issued", b"")
    assert "did not finish within 0.2 s" in str(raised(work.wait))
    standfast.init().barrier()


@cases.append
def the_default_group_can_be_made_again():
    for backend in (None, "cpu:gloo,cuda:nccl"):
        dist.destroy_process_group()
        dist.init_process_group(backend)
        dist.all_reduce(tensor := torch.ones(1))
        assert tensor.item() == size


for case in cases:
    case()
    report("passed", case.__name__)
report("cases", len(cases))

last = dist.new_group(backend=other_backend.NAME)
other_backend.go_on.clear()
other_backend.tricks.append("die" if rank == 2 else "dawdle")
error = raised(dist.all_reduce, torch.ones(1), group=last)
report("death", [type(error).__name__, error.ranks, str(error)])
