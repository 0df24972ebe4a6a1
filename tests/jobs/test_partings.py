"""What a rank's links do about a peer that has gone, or has not come yet."""

import os
import signal
import time

import numpy as np
import pytest
from python_jobs import raised, report
from real_jobs import Job, proc, state_of, until
from test_store import PATH, program

import standfast

TCP = ("--transport", "tcp", "--spares", 0)


def wakeups():
    for task in os.listdir("/proc/self/task"):
        with open(f"/proc/self/task/{task}/status") as status:
            fields = dict(line.split(":", 1) for line in status)
        if fields["Name"].strip() == "sf-links":
            return int(fields["voluntary_ctxt_switches"])
    raise AssertionError("the rank has no links")


def rests():
    """At rest the links' thread wakes 10 times a second, and 50 times while it dials."""
    before = wakeups()
    time.sleep(1)
    return wakeups() - before < 20


def survive(world):
    world.barrier()
    if world.rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    assert type(raised(world.barrier)) is standfast.PeerFailed
    survivors = world.shrink()
    until(rests)
    survivors.barrier()


def test_a_dead_rank_is_dialled_no_more():
    with Job(*program(survive), ranks=3, flags=TCP, env=PATH) as job:
        outcome = job.finish()
    assert sorted(outcome.by_rank("returned")) == [0, 1], outcome.stderr


def send_to_nobody(world, in_group):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    group = world.subgroup([0, 1]) if in_group else world
    if world.rank == 1:
        report("receiver")
        until(lambda: False)
    until(lambda: os.path.exists("stopped"))
    group.send(np.zeros(1), 1)
    report("sent")
    if in_group:
        del group
        until(lambda: False)


@pytest.mark.parametrize("in_group", [False, True], ids=["exit", "release"])
def test_ctrl_c_ends_the_wait_for_a_peer_to_take_the_last_messages(in_group):
    flags = (*TCP, "--heartbeat-timeout", 300)
    with Job(*program(send_to_nobody, in_group), ranks=2, flags=flags, env=PATH) as job:
        receiver = job.reported("receiver", 1)[1]
        os.kill(receiver, signal.SIGSTOP)
        until(lambda: state_of(receiver) == "T")
        job.open_gate("stopped")
        sender = job.reported("sent", 1)[0]
        until(lambda: "nanosleep" in proc(sender, "wchan"))
        os.kill(sender, signal.SIGINT)
        until(lambda: state_of(sender) in ("", "Z"))
        job.until(lambda seen: "KeyboardInterrupt" in seen.stderr)
