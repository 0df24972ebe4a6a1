"""Groups: making them, dropping them, breaking them, and their life in a protected loop."""

import hashlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_jobs import on_ranks, raised, report, run, table

import standfast


def members(group):
    ranks = np.zeros(group.size, int)
    group.allgather(np.array([standfast.init().rank]), ranks)
    assert ranks.tolist() == group.world_ranks
    return group.world_ranks


def check_making(world):
    assert (world.name, members(world)) == ("world", [0, 1, 2, 3])
    if world.rank in (0, 3):
        pair = world.subgroup((3, 0), name="ends")
        assert (pair.name, pair.rank, members(pair)) == ("ends", int(world.rank == 0), [3, 0])
        assert pair.subgroup([pair.rank]).world_ranks == [world.rank]
    half = world.split(world.rank % 2, key=-world.rank)
    assert members(half) == [world.rank % 2 + 2, world.rank % 2]
    most = world.split(None if world.rank == 1 else 7)
    assert most is None if world.rank == 1 else members(most) == [0, 2, 3]
    assert world.agree((2**64 - 1) ^ (1 << world.rank)) == 2**64 - 16
    for bad in (7, ["a"], [world.rank, 4], [world.rank] * 2, range(10**12), []):
        assert type(raised(world.subgroup, bad)) is standfast.InvalidArgument


def check_independence(world):
    def count(group):
        x = np.zeros(1)
        for _ in range(20):
            x += 1
            group.allreduce(x, "max")
        return x[0]

    first, second = world.subgroup(range(4)), world.subgroup(range(4))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(count, [first, second])) == [20, 20]

    # A work that is stuck in one group holds back no delivery in another.
    stuck = first.barrier(wait=False) if world.rank == 0 else None
    matrix = np.ones((3, 2))
    second.allreduce(matrix[:, 0], wait=False)
    second.barrier()
    assert matrix.tolist() == [[4, 1]] * 3 and not (stuck and stuck.test())
    world.barrier()
    (stuck or first.barrier(wait=False)).wait()


def check_dropping(world):
    for _ in range(3):
        group = world.subgroup(range(4))
        work = group.barrier(wait=False)
        if world.rank == 2:
            del group
        work.wait()
        if world.rank != 2:
            error = raised(group.barrier)
            assert (type(error), error.ranks) == (standfast.PeerFailed, [2]), error
        world.barrier()


def check_abort(world):
    group = world.subgroup(range(4))
    group.barrier()
    if world.rank == 0:
        threading.Thread(target=group.abort, args=["enough"]).start()
    if world.rank == 3:
        table().get("aborted", 60)
    error = raised(group.barrier)
    table().set("aborted", b"")
    assert (type(error), error.ranks) == (standfast.Aborted, [0]) and "enough" in str(error)
    assert members(group.shrink()) == members(world)


@on_ranks()
def test_groups_in_a_healthy_job(world):
    for check in (check_making, check_independence, check_dropping, check_abort):
        check(world)
        world.barrier()


def go_on_without_rank_1(world):
    half = world.split(world.rank // 2)
    pending = world.recv(np.ones(1), 1, wait=False)
    world.barrier()
    if world.rank == 1:
        for rank in (0, 2, 3):
            table().get(f"ready {rank}", 60)
        os.kill(os.getpid(), signal.SIGKILL)
    table().set(f"ready {world.rank}", b"")
    for call in (world.barrier, pending.wait, *[half.barrier] * (world.rank == 0)):
        error = raised(call)
        assert (type(error), error.ranks) == (standfast.PeerFailed, [1]) and "SIGKILL" in str(error)
    if world.rank != 0:
        assert members(half) == [2, 3]
    flags = world.agree(15 ^ (1 << world.rank))
    rest = world.shrink()
    report("rest", [flags, rest.rank, members(rest)])


def test_survivors_agree_and_shrink_after_a_kill():
    outcome = run(go_on_without_rank_1)
    expected = {rank: [2, place, [0, 2, 3]] for place, rank in enumerate([0, 2, 3])}
    assert outcome.by_rank("rest") == expected, outcome.stderr


def train_in_halves(world):
    half = world.split(world.rank // 2)
    weights, gradient, neighbour = np.zeros(8), np.zeros((8, 2))[:, 0], np.zeros(8)
    within_half = half.persistent.allreduce(gradient)
    noise = np.random.default_rng(world.rank)
    for step in standfast.protect(weights=weights, noise=noise).steps(total=8):
        with step:
            gradient[:] = noise.normal(size=8) + np.sin(weights)
            within_half.run()
            sent = world.send(gradient, (world.rank + 1) % 4, step.index, wait=False)
            world.recv(neighbour, (world.rank - 1) % 4, step.index)
            sent.wait()
            if np.isnan(neighbour).any():
                report("held", step.disturbed)
            world.split(world.rank % 2).allreduce(neighbour, "max")
            world.allreduce(neighbour)
            weights -= 0.1 * neighbour
    report("final", hashlib.sha256(weights).hexdigest())


def test_groups_and_messages_in_a_loop_give_the_same_bits_after_a_kill():
    clean = run(train_in_halves).succeeded()
    faults = ["kill:rank=2,step=3,at=send"]
    hurt = run(train_in_halves, flags=["--spares", "1"], inject=faults).succeeded()
    assert len(hurt.events("replaced")) == 1 and len(clean.by_rank("final")) == 4
    assert hurt.by_rank("final") == clean.by_rank("final")
    assert hurt.by_rank("held")[3] is True and not clean.reports("held")


@on_ranks(ranks=2)
def test_a_failure_that_does_not_disturb_the_step_is_never_held_back(world):
    x = np.ones(1)
    for step in standfast.protect().steps(total=1):
        with step:
            with pytest.raises(standfast.Timeout):
                world.recv(x, 1 - world.rank, timeout=0.01)
            with pytest.raises(standfast.Timeout):
                world.recv(x, timeout=0.01, wait=False).wait()
        assert step.committed and not step.disturbed and x[0] == 1


@on_ranks(ranks=2)
def test_names_tell_groups_of_the_same_ranks_apart(world):
    groups = {name: world.subgroup([0, 1], name=name) for name in ("ab", "ba")[world.rank]}
    data = {"a": np.array([1]), "b": np.array([100])}
    for work in [group.allreduce(data[name], wait=False) for name, group in groups.items()]:
        work.wait()
    assert (data["a"][0], data["b"][0]) == (2, 200)


@on_ranks(ranks=2)
def test_nothing_succeeds_after_an_abort_has_returned(world):
    for _ in range(30):
        group = world.subgroup([0, 1])
        world.barrier()
        if world.rank == 0:
            group.abort()
        assert type(raised(group.barrier)) is standfast.Aborted
