"""Calls in flight, their futures, and how they fail."""

import gc
import threading
import time
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from backend.common import NEXT, PREVIOUS, RANK, SIZE, STORE
from python_jobs import DEADLINE, raised
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import standfast


def case_a_call_goes_on_while_its_rank_does_something_else():
    x, parts = torch.ones(3_000_000), [torch.zeros(1) for _ in range(SIZE)]
    if RANK != 0:
        STORE.wait(["issued"])
    works = [
        dist.all_reduce(x, async_op=True),
        dist.all_gather(parts, x[:0].new_ones(1), None, True),
    ]
    if RANK == 0:
        assert not any(work.is_completed() for work in works)
        STORE.set("issued", "")
        STORE.wait(["rank 1 has its results"])  # Which takes this rank's share of the work.
        deadline = time.monotonic() + DEADLINE
        while not works[1].is_completed():
            assert time.monotonic() < deadline
            time.sleep(0.001)
    else:
        works[1].wait()
        STORE.set(f"rank {RANK} has its results", "")
    assert (x == 3).all() and torch.cat(parts).tolist() == [1, 1, 1]
    assert works[0].is_success() and works[0].result()[0] is x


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


def case_futures_of_lists_and_of_messages():
    parts = [torch.zeros(1) for _ in range(SIZE)]
    future = dist.all_gather(parts, torch.tensor([RANK + 0.0]), async_op=True).get_future()
    assert torch.cat(future.wait()).tolist() == [0, 1, 2]
    late, early = (dist.irecv(torch.zeros(1), PREVIOUS, tag=tag).get_future() for tag in (1, 2))
    dist.send(torch.ones(1), NEXT, tag=2)
    assert early.wait()[0].item() == 1 and not late.done()
    dist.barrier()
    dist.send(torch.full((1,), 2.0), NEXT, tag=1)
    assert late.wait()[0].item() == 2


def case_futures_do_not_block_in_a_backward_pass():
    groups = [dist.new_group(), dist.new_group()]

    def exchange(gradient):
        received = torch.empty(1)
        futures = [dist.irecv(received, PREVIOUS).get_future()]
        dist.send(gradient * RANK, NEXT)
        for group in groups if RANK else reversed(groups):
            work = dist.all_reduce(gradient.clone(), group=group, async_op=True)
            futures.append(work.get_future())
        return sum(each.wait()[0] for each in futures)

    x = torch.ones(1, requires_grad=True)
    x.register_hook(exchange)
    (x * 1).sum().backward()
    assert x.grad.item() == PREVIOUS + 2 * SIZE


def case_dropped_tensors_and_works():
    for _ in range(5):
        dist.all_reduce(torch.ones(1_000_000), async_op=True)
        gc.collect(0)
    kept, parts = torch.ones(1_000_000), [torch.zeros(1) for _ in range(SIZE)]
    dist.all_reduce(kept, async_op=True)
    dist.all_gather(parts, torch.ones(1), async_op=True)
    dist.barrier()
    assert (kept == 3).all() and torch.cat(parts).tolist() == [1, 1, 1]
    references = [weakref.ref(kept), weakref.ref(parts[0])]
    del kept, parts
    assert [each() for each in references] == [None, None]


def case_groups_on_threads_of_their_own():
    groups, totals = [dist.new_group(), dist.new_group()], []

    def count(group):
        parts = [torch.zeros(1) for _ in range(SIZE)]
        for number in range(50):
            dist.all_gather(parts, torch.tensor([number + 0.0]), group, async_op=True).wait()
            totals.append(sum(parts).item() - SIZE * number)

    threads = [threading.Thread(target=count, args=(group,)) for group in groups]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == [0] * 100


def case_a_mismatch_keeps_its_type():
    odd = RANK == 2
    error = raised(dist.all_reduce, torch.ones(2 + odd))
    assert (type(error), error.ranks) == (standfast.Mismatch, [2])
    work = dist.all_reduce(torch.ones(2 + odd), async_op=True)
    with pytest.raises(RuntimeError, match="disagree on count"):
        work.get_future().wait()
    assert type(raised(work.wait)) is standfast.Mismatch and not work.is_success()
    error = raised(dist.all_reduce, torch.ones(2).to_sparse() if odd else torch.ones(2))
    assert (type(error), error.ranks) == (standfast.Mismatch, [2])


def case_a_sparse_mismatch_names_world_ranks():
    pair = dist.new_group([1, 2])
    for odd in (torch.ones(3), torch.ones(2, dtype=torch.float64)) if RANK else ():
        x = (odd if RANK == 2 else torch.ones(2)).to_sparse()
        error = raised(dist.all_reduce, x, group=pair)
        assert (type(error), error.ranks) == (standfast.Mismatch, [2]) and "[2]" in str(error)


def case_one_ranks_bad_argument_fails_the_call_on_all():
    def x(count=2):
        return torch.ones(count)

    def xs(count=SIZE):
        return [x() for _ in range(count)]

    premultiplied = dist._make_nccl_premul_sum(2.0)
    mixed = [x(), x().long()]
    for cause, call, good, bad in [
        ("on meta", dist.all_reduce, [x()], [x().to("meta")]),
        ("dtype", dist.all_reduce, [x()], [x().to(torch.float8_e5m2)]),
        ("share memory", dist.all_reduce, [x()], [x(1).expand(2)]),
        ("PREMUL_SUM", dist.all_reduce, [x()], [x(), premultiplied]),
        ("layout", dist.broadcast, [x(), 0], [x().to_sparse(), 0]),
        ("2 tensors", dist.all_gather, [xs(), x()], [xs(2), x()]),
        ("on meta", dist.all_gather, [xs(), x()], [[*xs(2), x().to("meta")], x()]),
        ("elements", dist.all_gather_into_tensor, [x(6), x()], [x(5), x()]),
        ("elements", dist.gather, [x(), None, 2], [x(), [*xs(2), x(3)], 2]),
        ("2 tensors", dist.scatter, [x(), None, 2], [x(), xs(2), 2]),
        ("2 tensors", dist.reduce_scatter, [x(), xs()], [x(), xs(2)]),
        ("4 tensors", dist.all_to_all, [xs(), xs()], [xs(), xs(4)]),
        ("does not divide", dist.all_to_all_single, [x(3), x(3)], [x(3), x(4)]),
        ("add up", dist.all_to_all_single, [x(3), x(3)], [x(3), x(3), [1, 1, 2]]),
        ("layout", dist.group.WORLD.allreduce_coalesced, [mixed], [[x().to_sparse(), x()]]),
    ]:

        def attempt(call=call, arguments=bad if RANK == 2 else good):
            if work := call(*arguments):
                work.wait()

        error = raised(attempt)
        assert (type(error), error.ranks) == (standfast.InvalidArgument, [2]), (cause, error)
        assert cause in str(error), (cause, error)
    assert "on meta" in str(raised(dist.send, x().to("meta"), NEXT))
    dist.all_reduce(still := x(1))
    assert still.item() == SIZE


def case_an_output_that_cannot_be_written_fails_its_own_work():
    parts = [torch.zeros(1).expand(2) for _ in range(SIZE)]
    work = dist.all_gather(parts, torch.ones(2), async_op=True)
    future = work.get_future()
    dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()
    for wait in (future.wait, work.wait):
        with pytest.raises(RuntimeError, match="single memory location"):
            wait()


def case_protect_refuses_a_pytorch_that_lacks_what_a_repair_needs():
    model, scaler = DistributedDataParallel(nn.Linear(2, 2)), torch.GradScaler("cpu")
    for owner, name in [
        (dist.Reducer, "_reset_state"),
        (dist.Reducer, "_update_process_group"),
        (scaler, "_per_optimizer_states"),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr(owner, name)
            error = raised(standfast.protect, model=model, scaler=scaler)
        assert type(error) is standfast.InvalidArgument
        assert f"PyTorch {torch.__version__}" in str(error) and f"has no {name}" in str(error)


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
