"""Counters, and the operations that they trigger."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from python_jobs import DEADLINE, HERE, assert_same_everywhere, check_on_ranks, raised, refused

import standfast


def check_transfers_in_pieces(world):
    for size in (192, 160):
        data = (np.arange(6 * size) % 251 + 1).astype(np.uint8)
        cuts = [
            slice(first + at, first + min(at + 64, size))
            for first in range(0, 6 * size, size)
            for at in range(0, size, 64)
        ]
        written, received = np.zeros_like(data), np.zeros_like(data)
        writes, receives = standfast.Counter(), standfast.Counter()
        with world.window(written, counter=writes) as window:
            for cut in cuts:
                if world.rank == 0:
                    piece = data[cut].copy()
                    window.inject(piece, 1, offset=cut.start)
                    world.inject(piece, 1, tag=7)
                    piece[:] = 0
                else:
                    world.recv(received[cut], 0, tag=7, wait=False, counter=receives)
            for counter, array in ((writes, written), (receives, received)) * world.rank:
                counter.wait(18, timeout=60)
                assert (array == data).all()
        assert writes.value == receives.value == 18 * world.rank


def check_errors(world):
    me, counter = world.rank, standfast.Counter()
    assert type(raised(counter.wait, 1, timeout=0.01)) is standfast.Timeout
    world.send(np.ones(2), me, counter=counter)
    world.recv(np.zeros(1), me, wait=False, counter=counter)
    refused("recv from", counter.wait, 2, timeout=60)
    assert (counter.value, counter.errors) == (1, 1) and counter.test(2)
    counter.wait(1)
    counter.reset()
    assert (counter.value, counter.errors) == (0, 0) and not counter.test(1)

    refused("threshold must be", counter.wait, -1)
    refused("timeout must be", counter.wait, 1, timeout="soon")
    refused("amount must be", counter.add, 0.5)
    refused("counter must be a standfast.Counter", world.send, b"", me, counter=0)
    refused("local must be a standfast.Counter", world.endpoint, local="mine")
    refused("threshold must be", world.when, counter, None)
    refused(str(standfast.INJECT_BYTES), world.inject, bytes(standfast.INJECT_BYTES + 1), me)
    refused("must be a function", world.on_failure, 3)


def poll(ready):
    deadline = time.monotonic() + DEADLINE
    while not ready():
        assert time.monotonic() < deadline


def check_a_count_shows_strided_data(world):
    other, counter = 1 - world.rank, standfast.Counter()
    for wait in (
        counter.wait,
        lambda count: poll(lambda: counter.value == count),
        lambda count: poll(lambda: counter.test(count)),
    ):
        counter.reset()
        matrix = np.zeros((2, 100))
        for column in range(100):
            world.recv(matrix[:, column], other, wait=False, counter=counter)
        world.barrier()
        for _ in range(100):
            world.inject(np.ones(2), other)
        wait(100)
        assert matrix.all()


def check_a_count_shows_another_threads_data(world):
    counter, matrix = standfast.Counter(), np.zeros((2, 90))
    counted = world.endpoint(local=counter)

    def fill():
        for column in range(0, 90, 3):
            world.inject(np.ones(2), world.rank)
            counted.recv(matrix[:, column], world.rank)
            window.get(matrix[:, column + 1], 1 - world.rank, counter=counter)
            counted.allreduce(np.ones(2), out=matrix[:, column + 2])

    def all_is_there():
        count = counter.value
        assert matrix[:, :count].all()
        return count == 90

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with world.window(np.ones(2)) as window:
        thread = threading.Thread(target=fill)
        thread.start()
        poll(all_is_there)
        thread.join()
    sys.setswitchinterval(interval)


def check_triggers(world):
    other, array, x = 1 - world.rank, np.zeros(2), np.zeros(2)
    landed, go, done = standfast.Counter(), standfast.Counter(), standfast.Counter()
    total, echo = np.zeros(2), np.zeros(2)
    with world.window(array, landed) as window:
        put = window.when(go, 2).put(x, other, wait=False)
        then = world.endpoint(local=done).when(landed, 1)
        then.allreduce(array, out=total, wait=False)
        then.send(array, other, wait=False)
        go.add()
        assert not put.wait_for(0.02) and done.value == 0
        world.inject(b"", other, tag=1)  # A barrier would wait behind the allreduce.
        world.recv(bytearray(), other, tag=1)
        x[:] = world.rank + 1
        go.add()
        world.recv(echo, other)
        done.wait(2, timeout=60)
    assert (total == 3).all() and (echo == x).all() and (array == other + 1).all()

    never = world.when(go, 3)
    held = never.send(x, other, wait=False)
    assert held.cancel() and type(raised(held.wait)) is standfast.Aborted
    assert type(raised(never.send, x, other, timeout=0.01)) is standfast.Timeout


def check_triggers_refuse_copies(world):
    me, counter, strided = world.rank, standfast.Counter(), np.zeros(4)[::2]
    later = world.when(counter, 1)
    refused("before the trigger fires", later.send, strided, me, wait=False)

    held = later.send(b"", me, wait=False)
    refused("could fire before", world.recv, strided, me, wait=False, counter=counter)
    assert held.cancel()
    world.recv(strided, me, wait=False, counter=counter)
    refused("could fire before", later.send, b"", me, wait=False)
    world.send(np.ones(2), me)
    counter.wait(1, timeout=60)
    later.send(np.full(2, 5.0), me)
    assert later.recv(strided, me).size == 16 and (strided == 5).all()

    error = raised(later.allreduce, strided if me == 1 else np.zeros(2))
    assert_same_everywhere(world, error, standfast.InvalidArgument, [1], "before the trigger")


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_counters(transport):
    check_on_ranks(__name__, transport, ranks=2)


WITHOUT_A_JOB = """
import threading, standfast
from python_jobs import raised

counter = standfast.Counter()
threading.Thread(target=raised, args=(counter.wait, 9), daemon=True).start()
assert type(raised(counter.wait, 2, timeout=0.05)) is standfast.Timeout
threading.Thread(target=counter.add, args=(2,)).start()
counter.wait(2)
print(counter.value, standfast._process.has_joined())
"""


def test_a_counter_needs_no_job():
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_A_JOB],
        cwd=HERE,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "2 False\n", "")
