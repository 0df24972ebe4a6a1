"""Jobs for `standfast why` and `status` to look at. Usage: stuck.py MODE [ARGUMENT...]."""

import array
import contextlib
import ctypes
import itertools
import os
import sys
import time
from pathlib import Path

from python_jobs import report

import standfast


def await_gate(name):
    while not Path(name).exists():
        time.sleep(0.05)


if "TEST_GATED" in os.environ:
    await_gate("join")
world = standfast.init()
data = array.array("f", [1] * 5)


def load_batch():
    await_gate("go")


def sleeps(label="loss"):
    if world.rank == 2:
        load_batch()
    world.allreduce(data, label=label)


def holds_the_lock():
    if world.rank == 2:
        report("holding")
        ctypes.PyDLL(None).sleep(600)
    world.barrier()


def crossed():
    """Ranks 0 and 1 take two groups in opposite orders."""
    if world.rank < 2:
        groups = [world.subgroup([0, 1], name=name) for name in ("left", "right")]
        groups[world.rank].allreduce(data)
        groups[1 - world.rank].allreduce(data)
    world.barrier()


def chain():
    """Rank 3 waits for a message from 0, which is in a fence with 2 and waits for 1."""
    if world.rank == 1:
        load_batch()
    if world.rank == 3:
        world.recv(data, 0, tag=7)
    else:
        standfast.store().fence(ranks=[0, 1, 2])
    if world.rank == 0:
        world.send(data, 3, tag=7)


def expires(label):
    if world.rank == 2:
        load_batch()
    world.allreduce(data, label=label, timeout=1)


def fenced():
    if world.rank == 2:
        load_batch()
    standfast.store().fence(timeout=1)


def forgives():
    with contextlib.suppress(standfast.Timeout):
        world.recv(data, (world.rank + 1) % world.size, timeout=0.2)
    report("forgave")
    trains()
    sys.exit(1)


def forgives_a_fence():
    """Rank 2 comes to the first fence only when the others have given it up."""
    if world.rank == 2:
        standfast.store().get(0, "gave up", timeout=60)
    with contextlib.suppress(standfast.Timeout):
        standfast.store().fence(timeout=0.2)
    standfast.store().put("gave up", b"")
    standfast.store().commit()
    standfast.store().fence()
    report("forgave")
    load_batch()
    sys.exit(1)


def keeps_missing_deadlines():
    """Rank 1 fails when the gate opens. Rank 2 never comes to a fence."""
    if world.rank == 1:
        load_batch()
        sys.exit(1)
    if world.rank != 0:
        await_gate("never")
    await_gate("fence")
    for attempt in itertools.count(1):
        with contextlib.suppress(standfast.Timeout):
            standfast.store().fence(ranks=[0, 2], timeout=0.05)
        if attempt == 3:
            report("missed")


def trains(slow=-1):
    """A step takes 40 ms, and on the first holder of the `slow` rank 30% more."""
    slowed = world.rank == int(slow) and not standfast.replaced()
    job = standfast.protect(data=array.array("f", [0]))
    for step in job.steps(total=10**9):
        with step:
            time.sleep(0.052 if slowed else 0.040)
            world.allreduce(data, op="max")
            if Path("go").exists():
                job.stop()


world.barrier()
report("began")
globals()[sys.argv[1]](*sys.argv[2:])
