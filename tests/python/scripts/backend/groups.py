"""Groups from their making to their end, and the store."""

import os
import re
import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from backend.common import NEXT, RANK, SIZE, STORE, needs
from python_jobs import raised
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import standfast


def members(group=None):
    ranks = torch.zeros(dist.get_world_size(group), dtype=torch.int64)
    dist.all_gather_into_tensor(ranks, torch.tensor([RANK]), group)
    return ranks.tolist()


def start_again(backend="standfast", **options):
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group(backend, **options)


def case_the_store():
    assert STORE.add("count", RANK + 1) >= RANK + 1
    STORE.set(f"key {RANK}", b"\0\xff")
    STORE.append(f"key {RANK}", "more")
    winner = STORE.compare_set("first", "", str(RANK))
    dist.barrier()
    assert STORE.get("count") == b"6" and STORE.get("first") == winner
    assert STORE.get(f"key {NEXT}") == b"\0\xffmore"
    dist.barrier()
    assert STORE.check([f"key {RANK}"]) and STORE.delete_key(f"key {RANK}")
    assert not STORE.check([f"key {RANK}"]) and STORE.num_keys() >= 2
    with pytest.raises(standfast.Error):
        STORE.wait(["absent"], timedelta(milliseconds=10))


def case_subgroups():
    pair, alone = dist.new_group([2, 0]), dist.new_subgroups(1)[0]
    assert members(alone) == [RANK]
    if RANK != 1:
        assert members(pair) == [0, 2] and dist.get_backend(pair) == "standfast"
        x = torch.tensor([RANK])
        dist.broadcast(x, src=2, group=pair)
        assert x.item() == 2
        if RANK == 0:
            assert dist.recv(x, group=pair) == 2
        else:
            dist.send(x, 0, pair)
        dist.destroy_process_group(pair)
        assert "destroyed" in str(raised(pair.barrier))


def case_groups_with_the_same_members_have_orders_of_their_own():
    groups = [dist.new_group(), dist.new_group(), None]
    tensors = [torch.full((1,), 10.0**index) for index in range(SIZE)]
    order = [(RANK + index) % SIZE for index in range(SIZE)]
    for work in [dist.all_reduce(tensors[at], group=groups[at], async_op=True) for at in order]:
        work.wait()
    assert torch.cat(tensors).tolist() == [3, 30, 300]


def case_unsorted_ranks():
    needs("2.14")
    group = dist.new_group([2, 0, 1], sort_ranks=False)
    assert members(group) == [2, 0, 1] and dist.get_rank(group) == NEXT


def case_splitting():
    needs("2.16")
    part = dist.split_group(split_ranks=[[2, 0]])
    assert part == dist.GroupMember.NON_GROUP_MEMBER if RANK == 1 else members(part) == [2, 0]


def case_what_is_not_supported_is_an_error():
    group, cpu = dist.new_group(), torch.device("cpu")
    calls = [
        lambda: dist.shrink_group([NEXT], group),
        lambda: group.merge_remote_group(dist.HashStore(), 2),
        lambda: group._start_coalescing(cpu),
        lambda: group._register_on_completion_hook(print),
    ]
    if torch.__version__ >= "2.14":
        calls += [group.new_window, group.get_reconfigure_handle]
    else:
        calls += [dist.monitored_barrier, lambda: dist.split_group(split_ranks=[[0, 1, 2]])]
    for call in calls:
        with pytest.raises((RuntimeError, TypeError, ValueError)) as caught:
            call()
        assert re.search("standfast|[bB]ackend|device", str(caught.value))
    assert members(group) == [0, 1, 2]


def case_a_groups_timeout_breaks_that_group_alone():
    group = dist.new_group(timeout=timedelta(seconds=0.2))
    x = torch.ones(1)
    if RANK == 0:
        assert type(raised(dist.recv, x, 1, group)) is standfast.Timeout
    else:
        STORE.wait(["the group has timed out"])
    error = raised(dist.all_reduce, x, group=group)
    STORE.set("the group has timed out", "")
    assert (type(error), error.ranks) == (standfast.Timeout, [1, 2])
    assert members() == [0, 1, 2]


def case_a_monitored_barrier_names_the_late_ranks():
    group = dist.new_group()
    group.monitored_barrier(timedelta(seconds=100))
    if RANK == 1:
        STORE.wait(["the barrier has timed out"])
    error = raised(group.monitored_barrier, timedelta(seconds=0.2))
    STORE.set("the barrier has timed out", "")
    assert type(error) is standfast.Timeout and 1 in error.ranks


def case_the_monitored_barrier_of_the_module():
    needs("2.14")
    dist.monitored_barrier()
    assert "timeout is 0" in str(raised(dist.monitored_barrier, timeout=timedelta(0)))


def case_an_abort_from_another_thread_frees_all_ranks():
    group = dist.new_group()
    work = dist.irecv(torch.ones(1), 0, group) if RANK == 2 else None
    if RANK == 1:
        work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
        threading.Thread(target=group.abort).start()
    error = raised(work.wait if work else lambda: dist.barrier(group))
    assert (type(error), error.ranks) == (standfast.Aborted, [1])
    assert members() == [0, 1, 2]


def case_a_group_that_only_its_members_make():
    start_again()
    if RANK != 0:
        assert members(dist.new_group([1, 2], use_local_synchronization=True)) == [1, 2]
    assert members(dist.new_group()) == [0, 1, 2]


def case_starting_again_after_an_abort_and_a_timeout():
    start_again()
    pair = dist.new_group([0, 1])
    if RANK == 0:
        dist.distributed_c10d._abort_process_group()
    else:
        for group in [None, pair][: SIZE - RANK]:
            assert type(raised(dist.barrier, group)) is standfast.Aborted
    address = f"tcp://{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    start_again(init_method=address, world_size=SIZE, rank=RANK)
    assert members() == [0, 1, 2]
    dist.group.WORLD.set_timeout(timedelta(seconds=0.2))
    if RANK != 0:
        STORE.wait(["the world has timed out"])
    error = raised(dist.barrier)
    STORE.set("the world has timed out", "")
    assert (type(error), error.ranks) == (standfast.Timeout, [1, 2])
    start_again()
    assert members() == [0, 1, 2]


def trains():
    model = DistributedDataParallel(nn.Linear(1, 1, bias=False))
    for _ in range(2):
        model(torch.tensor([RANK + 1.0])).backward()
    return model.module.weight.grad.item() == pytest.approx(4)


def case_the_name_with_a_device():
    start_again("cpu:standfast")
    assert dist.group.WORLD.name() == "standfast" and trains()
    assert members(dist.new_group()) == [0, 1, 2]


def case_beside_another_backend():
    if torch.__version__ < "2.14":
        assert "2.14" in str(raised(start_again, "cuda:gloo,cpu:standfast"))
    else:
        start_again("cuda:gloo,cpu:standfast")
        names = [dist.group.WORLD._get_backend(torch.device(on)).name() for on in ("cpu", "cuda")]
        assert names == ["standfast", "gloo"] and members() == [0, 1, 2] and trains()
    start_again()


def case_pytorchs_most_detailed_debugging():
    dist.set_debug_level(dist.DebugLevel.DETAIL)
    start_again()
    assert members(dist.new_group()) == [0, 1, 2] and trains()
    assert type(raised(dist.all_reduce, torch.ones(1 + RANK))) is standfast.Mismatch
    dist.set_debug_level(dist.DebugLevel.OFF)
