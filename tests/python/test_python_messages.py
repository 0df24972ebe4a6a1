"""Tagged send, receive and probe."""

import signal
import time
import weakref

import numpy as np
import pytest
from python_jobs import interrupt_when_waiting, on_ranks, raised

import standfast


def fields(envelope):
    return envelope.source, envelope.tag, envelope.size


def check_matching(group):
    x = np.zeros(2)
    if group.rank != 0:
        for tag in (2**64 - 1, 0x1F0 + group.rank, 5, 5):
            x += 1
            group.send(x, 0, tag=tag)
        return
    assert group.probe(tag=77, wait=False) is None
    assert fields(group.probe(2, tag=5)) == fields(group.probe(2, 5, wait=False)) == (2, 5, 16)
    for value in (3, 4):
        assert fields(group.recv(x, 2, tag=5)) == (2, 5, 16) and (x == value).all()
    masked = {fields(group.recv(x, tag=0x100, ignore=0xFF)) for _ in range(2)}
    assert masked == {(1, 0x1F1, 16), (2, 0x1F2, 16)}
    tags = [group.recv(x, 1, ignore=standfast.ANY_TAG).tag for _ in range(3)]
    assert tags == [2**64 - 1, 5, 5] and group.recv(x, None, 2**64 - 1).source == 2


def check_strided(group):
    after, before = (group.rank + 1) % 3, (group.rank - 1) % 3
    for length in (0, 5, 200_000):
        for wait in (True, False):
            sent = group.send((np.arange(2 * length) + group.rank)[::2], after, wait=False)
            matrix = np.full((length + 2, 3), -1)
            expected = matrix.copy()
            expected[:, :2].flat[:length] = np.arange(0, 2 * length, 2) + before
            result = group.recv(matrix[:, :2], before, wait=wait)
            assert fields(result if wait else result.wait()) == (before, 0, 8 * length)
            assert (matrix == expected).all() and sent.wait() is None


def check_works(group):
    me, matrix = group.rank, np.zeros((2, 2))
    never = group.recv(np.zeros(1), me, tag=1, wait=False)
    column = matrix[:, 1]
    alive = weakref.ref(column)
    group.recv(column, me, tag=2, wait=False)
    del column
    assert alive() is not None
    last = group.recv(np.zeros(1), me, tag=3, wait=False)
    group.send(np.ones(2), me, tag=2)
    group.send(np.ones(1), me, tag=3)
    assert last.wait().tag == 3 and not last.cancel()
    assert matrix.tolist() == [[0, 1], [0, 1]] and alive() is None
    assert not never.test() and never.cancel() and type(raised(never.wait)) is standfast.Aborted
    barrier = group.barrier(wait=False)
    assert not barrier.cancel() and barrier.wait() is None


def check_errors(group):
    x = np.zeros(2)
    assert type(raised(group.recv, x, tag=9, timeout=0.01)) is standfast.Timeout
    assert type(raised(group.probe, tag=9, timeout=0.01)) is standfast.Timeout
    group.send(np.ones(3), group.rank, tag=8)
    assert "24" in str(raised(group.recv, x, group.rank, tag=8))
    for call, arguments, cause in [
        (group.send, ([1], 0), "type list"),
        (group.send, (x, None), "to must be"),
        (group.send, (x, 3), "rank 3"),
        (group.send, (x, 0, -1), "tag must be"),
        (group.recv, (b"frozen",), "read-only"),
        (group.probe, ("any",), "source must be"),
    ]:
        error = raised(call, *arguments)
        assert type(error) is standfast.InvalidArgument and cause in str(error), error


@on_ranks(ranks=3)
def test_messages(world):
    for group in (world, world.subgroup([1, 2, 0])):
        for check in (check_matching, check_strided, check_works, check_errors):
            check(group)
            world.barrier()


@on_ranks(ranks=2)
def test_ctrl_c_withdraws_a_call_and_leaves_the_group_whole(world):
    x = np.zeros(1_000_000)
    world.send(b"", world.rank)  # The first message of a group waits for its set-up too.
    world.recv(x, world.rank)
    if world.rank == 0:
        interrupt_when_waiting(lambda: world.recv(x, 1))
        interrupt_when_waiting(lambda: world.probe(1))
        interrupt_when_waiting(lambda: world.send(x, 1))
    world.barrier()
    if world.rank == 1:
        world.send(b"later", 0)
    else:
        assert world.recv(x, 1).size == 5
    world.barrier()


@on_ranks(ranks=2)
def test_other_traffic_holds_off_neither_a_deadline_nor_a_signal(world):
    if world.rank == 1:
        while world.probe(0, wait=False) is None:
            world.send(b"", 0, tag=1)
            time.sleep(0.001)
        return
    assert type(raised(world.recv, bytearray(1), 1, tag=2, timeout=0.1)) is standfast.Timeout
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        world.recv(bytearray(1), 1, tag=2, timeout=3)
    world.send(b"", 1)
    assert "exited" in str(raised(world.barrier))
