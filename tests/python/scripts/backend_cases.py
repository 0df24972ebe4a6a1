"""The backend's cases, run in one job because PyTorch takes seconds to import."""

import gc
import os
import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from python_jobs import raised, report
from torch import nn
from torch.nn.parallel import DistributedDataParallel

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
# The entry point has registered the backend.
dist.init_process_group("standfast")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
STORE = dist.distributed_c10d._get_default_store()

import standfast  # noqa: E402


def case_all_reduce():
    results = {"SUM": 6, "PRODUCT": 6, "MIN": 1, "MAX": 3, "AVG": 2, "BOR": 3, "BAND": 0, "BXOR": 0}
    for name, result in results.items():
        floats = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
        for dtype in (torch.int32, torch.uint8) if name[0] == "B" else floats:
            x = torch.full((33,), RANK + 1, dtype=dtype)
            dist.all_reduce(x, getattr(dist.ReduceOp, name))
            assert (x == result).all(), (name, dtype)
    for op, result in ((dist.ReduceOp.SUM, [True, True]), (dist.ReduceOp.MIN, [False, True])):
        flags = torch.tensor([RANK == 0, True])
        dist.all_reduce(flags, op)
        assert flags.tolist() == result
    z, weight = torch.tensor([1 + 2j]), torch.ones(2, requires_grad=True)
    dist.all_reduce(z)
    dist.group.WORLD.allreduce(weight).wait()
    assert z.item() == 3 + 6j and weight.tolist() == [3, 3]


def case_tensors_without_the_backend():
    x = torch.full((4, 4), RANK + 1.0, dtype=torch.bfloat16)
    standfast.init().allreduce(x[:, 1])
    assert x.tolist() == [[RANK + 1, 6, RANK + 1, RANK + 1]] * 4
    odd = torch.ones(2, device="meta" if RANK == 1 else "cpu")
    assert raised(standfast.init().allreduce, odd).ranks == [1]


def case_strided_broadcast_and_gathers():
    matrix = torch.arange(12.0).view(3, 4) + 100 * RANK
    dist.broadcast(matrix[:, 1], 2)
    assert matrix[:, 1].tolist() == [201, 205, 209] and matrix[0, 0] == 100 * RANK
    for async_op in (False, True):
        columns, rows = torch.zeros(2, SIZE), torch.zeros(SIZE, 2)
        mine = torch.tensor([RANK, -RANK], dtype=torch.float32)
        first = dist.all_gather(list(columns.T), mine, async_op=async_op)
        second = dist.all_gather_into_tensor(rows, mine, async_op=async_op)
        assert not async_op or (first.wait() and second.wait())
        assert columns.T.tolist() == rows.tolist() == [[0, 0], [1, -1], [2, -2]]


def case_objects():
    objects = [{"from": RANK}, "text" * RANK]
    dist.broadcast_object_list(objects, src=1)
    gathered = [None] * SIZE
    dist.all_gather_object(gathered, [RANK] * RANK)
    assert objects == [{"from": 1}, "text"] and gathered == [[], [1], [2, 2]]


def case_futures_complete_on_another_thread():
    if RANK != 0:
        STORE.wait(["callback attached"])
    work = dist.all_reduce(torch.ones(5), async_op=True)

    def reduce_again(future):
        again = dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]
        return again, threading.get_ident()

    if RANK == 0:
        future = work.get_future().then(reduce_again)
        assert not work.is_completed() and not future.done()
        with pytest.raises(standfast.Timeout):
            work.wait(timedelta(milliseconds=10))
        STORE.set("callback attached", "")
        result, thread = future.wait()
        assert thread != threading.get_ident() and work.is_completed()
    else:
        work.wait()
        dist.all_reduce(result := work.result()[0])
    assert (result == 9).all()


def case_dropped_tensors_and_works():
    for _ in range(5):
        dist.all_reduce(torch.ones(1_000_000), async_op=True)
        gc.collect(0)
    kept = torch.ones(1_000_000)
    dist.all_reduce(kept, async_op=True)
    dist.barrier()
    assert (kept == 3).all()


def case_errors_keep_their_type():
    odd = RANK == 2
    error = raised(dist.all_reduce, torch.ones(2 + odd))
    assert (type(error), error.ranks) == (standfast.Mismatch, [2])
    work = dist.all_reduce(torch.ones(2 + odd), async_op=True)
    with pytest.raises(RuntimeError, match="disagree on count"):
        work.get_future().wait()
    assert type(raised(work.wait)) is standfast.Mismatch and not work.is_success()
    x = torch.ones(2)
    for bad, cause in [
        (x.to("meta"), "on meta"),
        (x.to_sparse(), "sparse"),
        (x.to(torch.float8_e5m2), "dtype"),
    ]:
        error = raised(dist.all_reduce, bad if odd else x)
        assert (type(error), error.ranks) == (standfast.InvalidArgument, [2]) and cause in str(
            error
        )
    error = raised(dist.all_gather, [x.clone() for _ in range(SIZE - odd)], x)
    assert error.ranks == [2] and "2 tensors" in str(error)


def case_unsupported_calls_are_clear_errors():
    x, peer = torch.ones(SIZE), (RANK + 1) % SIZE
    for call in [
        lambda: dist.reduce(x, 0),
        lambda: dist.gather(x, [x] * SIZE, RANK),
        lambda: dist.scatter(x, [x] * SIZE, RANK),
        lambda: dist.reduce_scatter(x, [x] * SIZE),
        lambda: dist.reduce_scatter_tensor(x[:1], x),
        lambda: dist.all_to_all([x] * SIZE, [x] * SIZE),
        lambda: dist.all_to_all_single(x, x),
        lambda: dist.send(x, peer),
        lambda: dist.recv(x, peer),
        lambda: dist.recv(x),
        lambda: dist.batch_isend_irecv([dist.P2POp(dist.isend, x, peer)]),
        lambda: dist.new_group([RANK]),
    ]:
        assert "does not support" in str(raised(call))


def case_a_second_group_of_all_ranks():
    group, x = dist.new_group(), torch.ones(1)
    dist.all_reduce(x, group=group)
    assert x.item() == 3
    assert type(raised(dist.all_reduce, x, group=group if RANK else None)) is standfast.Mismatch


def case_the_store():
    assert STORE.add("count", RANK + 1) >= RANK + 1
    STORE.set(f"key {RANK}", b"\0\xff")
    STORE.append(f"key {RANK}", "more")
    winner = STORE.compare_set("first", "", str(RANK))
    dist.barrier()
    assert STORE.get("count") == b"6" and STORE.get("first") == winner
    assert STORE.get(f"key {(RANK + 1) % SIZE}") == b"\0\xffmore"
    dist.barrier()
    assert STORE.check([f"key {RANK}"]) and STORE.delete_key(f"key {RANK}")
    assert not STORE.check([f"key {RANK}"]) and STORE.num_keys() >= 2
    with pytest.raises(standfast.Error):
        STORE.wait(["absent"], timedelta(milliseconds=10))


def case_ddp_matches_gloo():
    gradients = []
    for group in (None, dist.new_group(backend="gloo")):
        torch.manual_seed(RANK)
        layers = nn.Sequential(nn.Linear(8, 300), nn.BatchNorm1d(300), nn.Linear(300, 300))
        model = DistributedDataParallel(layers, process_group=group, bucket_cap_mb=0.01)
        for _ in range(3):
            model(torch.randn(4, 8)).square().mean().backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
    torch.testing.assert_close(*gradients)


def case_protect_refuses_what_it_cannot_repair():
    def refusal(model, **others):
        optimizer = torch.optim.SGD(model.parameters())
        return str(raised(standfast.protect, **{"model": model, "optimizer": optimizer} | others))

    def wrapped(**options):
        return DistributedDataParallel(nn.Linear(2, 2), **options)

    assert "train alone" in refusal(nn.Linear(2, 2))
    assert "static_graph" in refusal(wrapped(static_graph=True))
    assert "backend" in refusal(wrapped(process_group=dist.new_group(backend="gloo")))
    assert "not given" in refusal(wrapped(), optimizer=torch.optim.SGD(wrapped().parameters()))
    assert "on meta" in refusal(wrapped(), extra=torch.ones(1, device="meta"))
    from torch.distributed.optim import ZeroRedundancyOptimizer

    model = wrapped()
    zero = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD)
    assert "shards state" in refusal(model, optimizer=zero)


def case_a_mismatch_that_reaches_ddp_through_a_future():
    model = DistributedDataParallel(nn.Linear(2, 2))
    optimizer = torch.optim.SGD(model.parameters())
    with pytest.raises(standfast.Mismatch, match="count"):
        for step in standfast.protect(model=model, optimizer=optimizer).steps(total=1):
            with step:
                if RANK == 1:
                    dist.all_reduce(torch.ones(1))
                model(torch.ones(1, 2)).sum().backward()
                optimizer.step()


def case_a_new_default_group_and_its_timeout():
    dist.destroy_process_group()
    address = f"tcp://{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    dist.init_process_group("standfast", address, world_size=SIZE, rank=RANK)
    dist.barrier()
    dist.group.WORLD.set_timeout(timedelta(seconds=0.2))
    if RANK == 1:
        STORE.wait(["timed out"])
    error = raised(dist.barrier)
    STORE.set("timed out", "")
    assert (type(error), error.ranks) == (standfast.Timeout, [1])


for name, case in list(globals().items()):
    if name.startswith("case_"):
        case()
        report(name)
