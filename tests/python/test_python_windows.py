"""Windows: their operations, their arguments and their lifetime."""

import gc
import math
import threading
import weakref

import numpy as np
import pytest
from python_jobs import assert_same_everywhere, check_on_ranks, raised, refused

import standfast
from standfast import _numbers


def check_the_interface(world):
    x, array = np.full(4, world.rank + 1.0), np.zeros(4)
    counter = standfast.Counter()
    if world.rank == 1:
        world.recv(x, 0, tag=7, wait=False, counter=counter)
        counter.wait(1, timeout=60)
    if world.rank == 0:
        world.inject(x, 1, tag=7)
    window = world.window(array, counter=counter)
    if world.rank == 0:
        window.put(x, 1, offset=0)
        x[:] = 9
        window.get(x, 1, offset=0)
        window.flush()
    old = window.fetch_add(1, 0, offset=0)
    window.close()
    assert (counter.value, counter.errors) == (2 * (world.rank == 1), 0)
    assert array.tolist() == [[3, 0, 0, 0], [1] * 4, [0] * 4][world.rank]
    assert (x == [1, 1, 3][world.rank]).all()
    olds = np.zeros(3)
    world.allgather(np.array([old]), olds)
    assert type(old) is float and sorted(olds) == [0, 1, 2]


def check_operations(world):
    me, after, before = world.rank, (world.rank + 1) % 3, (world.rank - 1) % 3
    length = 100_000
    array = np.zeros(length + me, np.int32)
    landed, local, remote = standfast.Counter(), standfast.Counter(), standfast.Counter()
    with world.window(array, landed) as window:
        assert [window.size(rank) - length for rank in range(3)] == [0, 1, 2]
        assert window.size() == len(array) and window.array is array
        assert window.notice(wait=False) is None
        world.barrier()
        data = (np.arange(2 * length, dtype=np.int32) + me)[::2]
        window.put(data, after, counter=local, remote_counter=remote, wait=False)
        window.accumulate(np.full(2, 7, np.int32), after, 1, "max", remote_counter=remote)
        window.inject(-5, after, 9, immediate=2**64 - 1 - me, counter=local)
        notice = window.notice(timeout=60)
        assert (notice.source, notice.immediate) == (before, 2**64 - 1 - before)
        landed.wait(3, timeout=60)
        expected = np.arange(0, 2 * length, 2) + before
        expected[[1, 2, 9]] = 7, 7, -5
        assert (array[:length] == expected).all()
        assert window.flush(after, wait=False).wait() is None
        assert (landed.value, local.value, remote.value) == (3, 2, 2)
        world.barrier()

        matrix = np.zeros((3, 2), np.int32)
        assert window.get(matrix[:, 1], after, wait=False).wait() is None
        assert matrix.tolist() == [[0, me], [0, 7], [0, 7]]
        assert window.compare_swap(0, 1, after, 9) == -5
        assert window.compare_swap(-5, 2, after, 9, wait=False).wait() == -5
        assert window.fetch_add(-3, after, 9, wait=False, counter=local).wait() == 2
    assert array[9] == -1 and local.value == 3 and window.array is None


def check_element_types(world):
    for dtype, value in (("u8", 2**64 - 1), ("i1", -128), ("f2", 0.5), ("c8", 1 - 2j), ("?", True)):
        with world.window(np.zeros(3, dtype)) as window:
            assert window.compare_swap(0, value, 0, world.rank) == 0
            old = window.compare_swap(0, 0, 0, world.rank)
            assert old == value and type(old) is type(value)
    with world.window(np.zeros(1, "i4,f8")) as window:
        assert window.compare_swap(bytes(12), b"twelve bytes", world.rank) == bytes(12)
        assert window.array.tobytes() == b"twelve bytes"
    memory = bytearray(24)
    with world.window(memory) as window:
        window.put(np.array([world.rank + 0.5]), 0, offset=8 * world.rank)
    assert world.rank != 0 or np.frombuffer(memory).tolist() == [0.5, 1.5, 2.5]
    memory.clear()  # Nothing holds its buffer any more.


def check_bad_arguments(world):
    frozen = np.zeros(4)
    frozen.flags.writeable = False
    for arguments, phrase in (
        ((np.zeros(8)[::2],), "contiguous"),
        ((frozen,), "read-only"),
        (([1.0],), "list"),
        ((np.zeros(4), 5), "must be a standfast.Counter"),
        ((), "do not fit the signature"),
    ):
        error = raised(world.window, *(arguments if world.rank == 1 else [np.zeros(4)]))
        assert_same_everywhere(world, error, standfast.InvalidArgument, [1], phrase)
    error = raised(world.window, np.zeros(4, "f4" if world.rank == 2 else "f8"))
    assert_same_everywhere(world, error, standfast.Mismatch, [2], "float32", "float64")

    array, x = np.zeros(5000, np.int32), np.ones(2, np.int32)
    window = world.window(array)
    refused("do not fit there", window.put, x, 0, offset=4999)
    refused("do not fit there", window.get, x, 0, offset=2**64 - 1)
    refused("offset must be", window.put, x, 0, offset=-1)
    refused("rank", window.put, x, 3)
    refused("not one of the 3 ranks", window.size, 3)
    refused("the window holds int32", window.put, np.ones(2), 0)
    refused(str(standfast.INJECT_BYTES), window.inject, np.ones(4097, np.int32), 0)
    refused("read-only", window.get, b"1234", 0)
    refused("no operator average", window.accumulate, x, 0, op="avg")
    refused("takes no function", window.accumulate, x, 0, op=np.add)
    refused("out of range for int32: 2147483648", window.fetch_add, 2**31, 0)
    refused("desired cannot be held exactly in int32: 1.5", window.compare_swap, 0, 1.5, 0)
    refused("must be a number", window.fetch_add, "1", 0)
    refused("remote_counter must be", window.put, x, 0, remote_counter=1)
    refused("needs a rank", window.flush, wait=False)
    refused("standfast.Group", window.through, None)
    refused("not of the window's group", window.through(world.subgroup([world.rank])).put, x, 0)
    error = raised(window.close, timeout=-1 if world.rank == 0 else 60)
    assert_same_everywhere(world, error, standfast.InvalidArgument, [0], "timeout")
    assert not array.any() and (x == 1).all() and window.array is None


def check_lifetime(world):
    array, x = np.zeros(2), np.ones(2)
    alive, window = weakref.ref(array), world.window(array)
    copy = window.endpoint(local=standfast.Counter())
    del array, window
    gc.collect()
    copy.put(x, (world.rank + 1) % 3)
    copy.flush()
    world.barrier()
    assert (alive() == 1).all()
    if world.rank == 0:
        del copy
        assert alive() is None
    world.barrier()
    if world.rank != 0:
        refused("closed", copy.get, x, 0)

    window = world.window(np.zeros(2))
    window.close()
    window.close()
    for call, *arguments in ((window.put, x, 0), (window.fetch_add, 1, 0), (window.notice,)):
        refused("closed", call, *arguments)
    with pytest.raises(KeyError), world.window(np.zeros(2)) as window:
        raise KeyError
    refused("closed", window.flush)


def check_threads_on_contexts(world):
    array, after, rounds = np.zeros(5, np.int64), (world.rank + 1) % 3, 50
    landed, outcomes = standfast.Counter(), {}

    def work(number, context):
        remote, total = standfast.Counter(), np.ones(1)
        mine = window.through(context.endpoint(remote=remote))
        for turn in range(1, rounds + 1):
            mine.inject(turn, after, number)
            mine.fetch_add(1, 0, 4)
        remote.wait(rounds, timeout=60)
        context.allreduce(total)
        outcomes[number] = remote.value, total[0]

    with world.window(array, landed) as window:
        threads = [threading.Thread(target=work, args=(n, world.context())) for n in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert list(outcomes.values()) == [(rounds, 3)] * 4 and landed.value == 4 * rounds
    assert array.tolist() == [rounds] * 4 + [12 * rounds * (world.rank == 0)]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_windows(transport):
    check_on_ranks(__name__, transport, ranks=3)


@pytest.mark.parametrize(
    ("value", "name", "size", "expected"),
    [
        (2.0, "int8", 1, 2),
        (np.float32(3), "uint16", 2, 3),
        (0.1, "float32", 4, float(np.float32(0.1))),
        (-math.inf, "float16", 2, -math.inf),
        (1 + 2**-8, "bfloat16", 2, 1.0),
        (1 + 2**-8 + 2**-40, "bfloat16", 2, 1 + 2**-7),
        (3, "complex128", 16, 3 + 0j),
        (-1, "uint64", 8, "out of range"),
        (2, "bool", 1, "out of range"),
        (1e39, "float32", 4, "out of range"),
        (1e-60, "float32", 4, "out of range"),
        (3.4e38, "bfloat16", 2, "out of range"),
        (10**400, "float64", 8, "out of range"),
        (2**24 + 1, "float32", 4, "exactly"),
        (math.nan, "int64", 8, "exactly"),
        (1j, "float64", 8, "exactly"),
        (np.ones(1), "float64", 8, "must be a number"),
        (5, "byte", 5, "5 bytes"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_number_becomes_an_element_or_is_refused(value, name, size, expected):
    encoded = _numbers.encode(value, name, size)
    if isinstance(expected, str):
        assert expected in encoded
    else:
        room = _numbers.Room(name, size)
        room.memory[:] = encoded
        assert len(encoded) == size and room.read() == expected
