"""The store on one host, and with no launcher."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_jobs import DEADLINE, interrupt_when_waiting, on_ranks, raised, report, run, table

import standfast

WIDTHS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
VALUES = [width(limit) for width in WIDTHS for limit in (np.iinfo(width).min, np.iinfo(width).max)]
VALUES += [np.float16(0.1), np.float32(0.1), np.float64(0.1), np.float32("nan"), np.bool_(True)]
VALUES += [True, 0, -(2**63), 2**64 - 1, 1.0, -0.0, float("inf"), "", "né\0e", b"", b"\0\xff"]


def check_types(store, world):
    for index, value in enumerate(VALUES):
        store.put(f"value {index}", value)
    assert store.get(world.rank, "value 0", timeout=0) == VALUES[0], "its own need no commit"
    store.commit()
    store.fence()
    for index, value in enumerate(VALUES):
        got = store.get((world.rank + 1) % world.size, f"value {index}", timeout=0)
        assert (type(got), repr(got)) == (type(value), repr(value))


def check_waiting(store, world):
    peer = 1 - world.rank
    store.put("hidden", world.rank)
    pending = store.get(peer, "hidden", wait=False)
    store.fence()
    assert type(raised(store.get, peer, "hidden", timeout=0)) is standfast.NotFound
    assert not pending.test()
    store.fence()
    store.commit()
    assert pending.wait() == peer and pending.test() and pending.wait() == peer

    if world.rank == 0:
        fences = [store.fence(wait=False), store.fence([1, 0, 1], wait=False)]
        store.fence([0])
        assert not any(fence.test() for fence in fences)
    world.barrier()
    for fence in fences if world.rank == 0 else [store.fence(wait=False) for _ in range(2)]:
        fence.wait()

    def exchange(number):
        store.put(f"thread {number}", number)
        store.commit()
        return store.get(peer, f"thread {number}")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(exchange, range(8))) == list(range(8))


def check_mistakes(store, world):
    for call, arguments, phrase in [
        (store.put, ("", 1), "the key is empty"),
        (store.put, ("k" * 4097, 1), "the limit is 4096"),
        (store.put, (7, 1), "a key must be a str"),
        (store.put, ("\ud800", 1), "not valid text"),
        (store.put, ("k", [1]), "not list"),
        (store.put, ("k", 2**64), "65 bits"),
        (store.put, ("k", bytes((4 << 20) + 1)), "the limit is 4194304"),
        (store.put, ("k", 1, "everywhere"), "scope must be"),
        (store.get, (2, "k"), "the job has no rank 2"),
        (store.get, (-1, "k"), "the job has no rank -1"),
        (store.get, ((0, None), "k"), "wildcard"),
        (store.get, ((1, 0), "k"), "no namespace 1"),
        (store.get, ("0", "k"), "not the number of a rank"),
        (store.get, (0, "k", -1), "timeout"),
        (store.fence, ([],), "ranks must be"),
        (store.fence, (3,), "ranks must be"),
        (store.fence, ([1 - world.rank],), "not one of its members"),
        (store.fence, ([(0, 2)],), "namespace 0 has no rank 2"),
        (store.fence, (None, False, float("nan")), "timeout"),
        (store.extent, (1,), "no namespace 1"),
    ]:
        error = raised(call, *arguments)
        assert type(error) is standfast.InvalidArgument and phrase in str(error), error
    store.fence()


def check_limits(store, world):
    large = bytes([world.rank]) * (4 << 20)
    for _ in range(3):
        store.put("large", large)
    assert "the limit is 8388608" in str(raised(store.put, "second", large))
    store.commit()
    assert store.get(1 - world.rank, "large") == bytes([1 - world.rank]) * (4 << 20)

    gets = [store.get(0, "never", wait=False) for _ in range(4096)]
    assert "which is the limit" in str(raised(store.get, 0, "never"))
    gets.clear()
    assert type(raised(store.get, 0, "never", timeout=0)) is standfast.NotFound


def check_forking(store):
    pending = store.get(0, "never", wait=False)
    calls = [store.commit, store.fence, store.extent, pending.wait]
    calls += [lambda: store.put("k", 1), lambda: store.get(0, "k"), lambda: store.host(0)]
    child = os.fork()
    if child == 0:
        raise SystemExit(7 if all("forked" in str(raised(call)) for call in calls) else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    store.fence()


@on_ranks(ranks=2)
def test_a_healthy_job(world):
    store = standfast.store()
    check_types(store, world)
    check_waiting(store, world)
    check_mistakes(store, world)
    check_limits(store, world)
    check_forking(store)
    if world.rank == 0:
        interrupt_when_waiting(lambda: store.get(1, "never"))
    else:
        table().get("interrupted", DEADLINE)
    store.fence()


def test_a_world_of_one_without_numpy():
    script = """if True:
        import sys
        sys.modules["numpy"] = None
        import standfast
        store = standfast.store()
        store.put("k", 5, scope="remote")
        store._native.put("as C++ would", 0, "int8", b"\\xf9", 0)
        store.commit()
        store.fence(collect=True)
        print(store.get(0, "k"), store.get(0, "as C++ would"), store.size, store.local_peers)
        store.get(0, "other", timeout=0.01)
    """
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )
    assert done.stdout == "5 -7 1 [0]\n"
    assert 'NotFound: get of "other" from rank 0' in done.stderr


def describe(error):
    return [type(error).__name__, error.ranks, str(error)]


def miss_fences(world):
    store = standfast.store()
    store.put("will", world.rank)
    store.commit()
    if world.rank == 2:
        table().get("timed out", DEADLINE)
    report("absent", describe(raised(store.fence, timeout=0.2 if world.rank == 0 else None)))
    table().set("timed out", b"")
    store.fence()
    if world.rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    report("dead", describe(raised(store.fence)))
    assert store.get(2, "will") == 2
    assert describe(raised(store.get, 2, "other"))[:2] == ["PeerFailed", [2]]
    store.fence([0, 1, 3])
    if world.rank == 0:
        error = raised(store.get, 1, "other")
        assert type(error) is standfast.NotFound and "without committing it" in str(error)
        assert store.get(1, "will") == 1
        assert describe(raised(store.fence, [0, 1]))[:2] == ["PeerFailed", [1]]


def test_an_absent_or_dead_member_gives_all_one_error():
    outcome = run(miss_fences)
    assert sorted(outcome.by_rank("returned")) == [0, 1, 3], outcome.stderr
    absent, dead = outcome.by_rank("absent"), outcome.by_rank("dead")
    assert absent == dict.fromkeys(range(4), absent[0])
    assert absent[0][0] == "Timeout" and 2 in absent[0][1]
    assert "did not arrive within 200 ms" in absent[0][2]
    assert dead == dict.fromkeys([0, 1, 3], dead[0])
    assert dead[0][:2] == ["PeerFailed", [2]]
    assert dead[0][2].startswith("fence over ranks 0-3 failed: rank 2 (host ")
    assert dead[0][2].endswith("was killed by SIGKILL")


def exchange_in_a_loop(world):
    """Each step checks what the store says of the holders against an allgather."""
    store = standfast.store()
    if standfast.replaced() and world.rank == 2:
        time.sleep(0.3)  # Another replacement's fence has to wait for this one.
    store.put("pid", os.getpid())
    store.commit()
    store.fence(collect=True)
    for rank in range(world.size):
        store.get(rank, "pid", timeout=0)
    total = np.zeros(1)
    for step in standfast.protect(total=total).steps(total=6):
        with step:
            pids = np.zeros(world.size, int)
            world.allgather(np.array([os.getpid()]), pids)
            store.put("step", step.index * world.rank)
            store.commit()
            store.fence(collect=step.index % 2 == 0)
            assert [store.get(rank, "pid") for rank in range(world.size)] == pids.tolist()
            total += sum(store.get(rank, "step", timeout=0) for rank in range(world.size))
    report("total", total[0])


@pytest.mark.parametrize(
    "faults",
    [["kill:rank=0,step=2,at=collective"], ["kill:rank=1,step=3", "kill:rank=2,step=3"]],
    ids=["one", "two"],
)
def test_a_script_that_uses_the_store_is_repaired(faults):
    outcome = run(exchange_in_a_loop, inject=faults).succeeded()
    assert len(outcome.events("fault")) == len(faults), outcome.stderr
    assert outcome.by_rank("total") == dict.fromkeys(range(4), 15 * 6)
