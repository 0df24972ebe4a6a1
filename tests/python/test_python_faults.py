"""Ranks that die, freeze, raise, leave, stall or are interrupted, outside a protected loop."""

import ctypes
import os
import select
import signal
import threading

import numpy as np
import pytest
from python_jobs import interrupt_when_waiting, on_ranks, raised, report, run, table

import standfast


def lose_a_rank(world, victim, how):
    x = np.ones(1000)
    world.allreduce(x)
    if world.rank == victim:
        if how == "raise":
            raise ValueError("boom")
        if how == "leave":
            return
        os.kill(os.getpid(), signal.Signals[how])
    error = raised(world.allreduce, x)
    assert type(raised(world.barrier)) is standfast.PeerFailed
    report("error", [type(error).__name__, error.ranks, str(error)])


@pytest.mark.parametrize(
    ("victim", "how", "cause"),
    [
        (2, "SIGKILL", "SIGKILL"),
        (0, "SIGKILL", "SIGKILL"),
        (1, "SIGSTOP", "rank 1"),
        (3, "leave", "rank 3"),
        (2, "raise", "raised ValueError: boom"),
    ],
)
def test_survivors_get_one_error_that_names_the_lost_rank(victim, how, cause):
    outcome = run(lose_a_rank, victim, how)
    errors = outcome.by_rank("error")
    assert sorted(errors) == [rank for rank in range(4) if rank != victim], outcome.stderr
    kind, ranks, message = first = next(iter(errors.values()))
    assert all(error == first for error in errors.values())
    assert (kind, ranks) == ("PeerFailed", [victim])
    assert "allreduce" in message and f"rank {victim}" in message and cause in message
    assert (outcome.status == 0) == (how == "leave")


@on_ranks()
def test_a_late_rank_is_named_by_the_timeout(world):
    # Only rank 0 has a deadline, once 1 and 3 are there. Or a slow one would be late too.
    for key in {0: ["1 is there", "3 is there"], 2: ["timed out"]}.get(world.rank, []):
        table().get(key, 60)
    work = world.barrier(wait=False, timeout=0.2 if world.rank == 0 else 60)
    table().set(f"{world.rank} is there", b"")
    error = raised(work.wait)
    table().set("timed out", b"")
    assert (type(error), error.ranks) == (standfast.Timeout, [2])


def misuse_a_group(world):
    raised(world.subgroup([0, 1], name="\x1b[2J\x9b").broadcast, np.ones(1), root=5)


def test_a_groups_name_in_a_warning_cannot_steer_the_terminal():
    said = run(misuse_a_group, ranks=2).succeeded().stderr
    assert 'on group " [2J " could not be set up' in said and not {"\x1b", "\x9b"} & set(said)


@on_ranks(ranks=2, flags=["--heartbeat-timeout", "1s"])
def test_holding_the_gil_for_five_heartbeat_timeouts_is_late_not_dead(world):
    world.barrier()
    if world.rank == 1:
        ctypes.PyDLL(None).sleep(5)
    x = np.ones(3)
    world.allreduce(x)
    assert (x == 2).all()


@on_ranks(ranks=2)
def test_ctrl_c_ends_a_blocking_call_and_breaks_the_group(world):
    world.barrier()
    if world.rank == 0:
        interrupt_when_waiting(world.barrier)
        table().get("seen", 60)
    else:
        table().get("interrupted", 60)
        error = raised(world.barrier)
        table().set("seen", b"")
        assert (type(error), error.ranks) == (standfast.Aborted, [0])


@on_ranks(ranks=2)
def test_ctrl_c_ends_a_wait_for_a_work_which_goes_on(world):
    x = np.ones(3)
    if world.rank == 0:
        work = world.allreduce(x, wait=False)
        interrupt_when_waiting(work.wait)
        work.wait()
    else:
        table().get("interrupted", 60)
        world.allreduce(x)
    assert (x == 2).all()


@on_ranks(ranks=2)
def test_exit_with_daemon_threads_waiting_in_the_library(world):
    def wait_for_ever(wait, waiting):
        waiting.set()
        while True:
            raised(wait)

    pid = np.array(os.getpid())
    world.broadcast(pid, root=0)
    process = os.pidfd_open(int(pid))
    world.barrier()
    if world.rank == 1:
        assert select.select([process], [], [], 60)[0]
        return
    work = world.allreduce(np.ones(3), wait=False)
    pair = world.subgroup([0, 1])
    for wait in (work.wait, world.barrier, pair.probe, lambda: table().get("never", 60)):
        waiting = threading.Event()
        threading.Thread(target=wait_for_ever, args=(wait, waiting), daemon=True).start()
        waiting.wait()


@on_ranks(ranks=2)
def test_a_forked_child_gets_an_error_and_its_exit_harms_nobody(world):
    x = np.ones(3)
    pair = world.subgroup([0, 1])
    work = world.allreduce(x, wait=False)
    receive = pair.recv(np.ones(1), wait=False)
    calls = [
        world.barrier,
        pair.persistent.barrier().run,
        receive.wait,
        lambda: pair.send(x, 0),
        lambda: pair.recv(x),
        lambda: pair.probe(wait=False),
        lambda: world.subgroup([0, 1]),
        lambda: world.split(0),
        lambda: world.agree(1),
        world.shrink,
        pair.abort,
    ]
    child = os.fork()
    if child == 0:
        raise SystemExit(7 if all("forked" in str(raised(call)) for call in calls) else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    work.wait()
    pair.allreduce(x)
    assert (x == 4).all() and receive.cancel()
    world.barrier()  # A peer that left would end the receive before it is cancelled.
