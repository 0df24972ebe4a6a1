"""Collectives on a device's tensors, whose inputs are not ready yet when each call is made.

The arguments are the device, "cuda" or "stand-in", and the backends.
"""

import os
import sys

import torch
import torch.distributed as dist
from python_jobs import raised, report

import standfast

kind, *backends = sys.argv[1:]
if kind == "cuda":
    runtime = torch.cuda
    runtime.set_device(int(os.environ["LOCAL_RANK"]) % runtime.device_count())

    def promised(values):
        values = torch.as_tensor(values).cuda()
        tensor = torch.full_like(values, -5)
        runtime._sleep(50_000_000)
        return tensor.copy_(values)
else:
    import stand_in_device as runtime
    from stand_in_device import promised

    runtime.install()

dist.init_process_group(backends[0])
rank, size = dist.get_rank(), dist.get_world_size()
ranks = range(size)
TOTAL = sum(ranks)


def seen(tensor):
    """By a stream that has waited for nothing but what `wait` has made it wait for."""
    return tensor.tolist()


def a_sum_follows_the_callers_stream(group):
    tensor = promised([rank + 1.0, 2.0])
    dist.all_reduce(tensor, group=group)
    assert seen(tensor) == [TOTAL + size, 2 * size]


def another_stream_sees_the_result_after_wait(group):
    tensor = promised([float(rank)] * 3)
    work = dist.all_reduce(tensor, group=group, async_op=True)
    with runtime.stream(runtime.Stream()):
        work.wait()
        assert seen(tensor) == [TOTAL] * 3


def a_call_sees_the_result_of_one_that_is_in_flight(group):
    tensor = promised([rank + 1.0])
    first = dist.all_reduce(tensor, group=group, async_op=True)
    dist.broadcast(tensor, 0, group=group)
    first.wait()
    assert seen(tensor) == [TOTAL + size]


def a_future_gives_the_result(group):
    work = dist.all_reduce(promised([rank]), group=group, async_op=True)
    with runtime.stream(runtime.Stream()):
        assert seen(work.get_future().then(lambda done: done.value()[0].clone()).wait()) == [TOTAL]


def an_earlier_write_to_the_output_does_not_come_last(group):
    tensor, whole = promised([rank]), promised([-1] * size)
    dist.all_gather_into_tensor(whole, tensor, group=group)
    runtime.synchronize()
    assert seen(whole) == list(ranks)


def lists_are_dealt_before_wait_returns(group):
    parts = [promised([-1, -1]) for _ in ranks]
    work = dist.all_gather(parts, promised([rank, 7]), group=group, async_op=True)
    with runtime.stream(runtime.Stream()):
        work.wait()
        assert [seen(part) for part in parts] == [[peer, 7] for peer in ranks]


def a_strided_view_leaves_its_neighbours(group):
    tensor = promised([[rank, 8], [rank, 9]])
    dist.broadcast(tensor[:, 0], size - 1, group=group)
    assert seen(tensor) == [[size - 1, 8], [size - 1, 9]]


def only_the_root_gets_a_reduction(group):
    tensor = promised([rank + 10.0])
    dist.reduce(tensor, 0, group=group)
    assert seen(tensor) == [TOTAL + 10 * size if rank == 0 else rank + 10]


def parts_are_reduced_and_scattered(group):
    out = promised([-1.0])
    dist.reduce_scatter_tensor(out, promised([float(rank + peer) for peer in ranks]), group=group)
    assert seen(out) == [TOTAL + rank * size]


def a_message_goes_round(group):
    taken = promised([-1, -1])
    receiving = group.recv([taken], (rank - 1) % size, 0)
    group.send([promised([rank, 3])], (rank + 1) % size, 0).wait()
    with runtime.stream(runtime.Stream()):
        receiving.wait()
        assert seen(taken) == [(rank - 1) % size, 3]


def a_mismatch_leaves_the_tensor(group):
    if size > 1:
        tensor = promised([4.0] * (1 + rank))
        assert type(raised(dist.all_reduce, tensor, group=group)) is standfast.Mismatch
        assert seen(tensor) == [4.0] * (1 + rank)


CASES = [
    each
    for each in list(globals().values())
    if "group" in getattr(getattr(each, "__code__", None), "co_varnames", ())[:1]
]
for backend in backends:
    group = dist.new_group(backend=backend)
    for case in CASES:
        with runtime.stream(runtime.Stream()):
            case(group)
        report("passed", [backend, case.__name__])
dist.destroy_process_group()
