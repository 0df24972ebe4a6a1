"""The store over several hosts and namespaces."""

import json
import os
import re
import signal
import sys
import time

import numpy as np
import python_jobs
from clusters import Cluster, run_on_hosts
from networks import Network, command, needs_root
from python_jobs import raised, report
from real_jobs import BUILD, QUICK_HEARTBEAT, proc, until

import standfast

PATH = {"PYTHONPATH": os.pathsep.join([os.path.dirname(__file__), str(python_jobs.HERE)])}


def program(function, *arguments):
    words = [function.__module__, function.__name__, json.dumps(arguments)]
    return [sys.executable, python_jobs.__file__, *words]


# Each host has two ranks of namespace 0 and one of namespace 1.
HOSTS = [[0, 1, 4], [2, 3, 5]]
NAMES = [(0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (1, 1)]

# The members, ways to spell them, who collects, and who comes 2 s late.
FENCES = [
    (range(6), [None, [(1, None), (0, None)], NAMES], range(6), [3, 4]),
    (range(4), [[(0, None)], [3, 2, 1, 0]], [], []),
    ([4, 5], [[(1, None)], [(1, 1), 4]], [4, 5], []),
    ([0, 3, 5], [[(0, 0), (0, 3), (1, 1)], [5, 3, 0]], [0], []),
    ([1, 2, 4, 5], [[1, 2, (1, None)], [1, 2, 4, 5, (1, 0)]], [], [1]),
    ([2], [[2]], [2], []),
    (range(6), [range(6), None], [], []),
    (range(6), [None], range(6), []),
]


def values_of(rank, fence):
    number = 10 * fence + rank
    return {
        "int": np.int16(-number),
        "unsigned": np.uint64(2**63 + number),
        "float": np.float32(number / 3),
        "string": f"from {rank} at {fence}",
        "bytes": bytes([0, number]),
    }


def check_job_keys(store, rank):
    (here,) = (host for host in HOSTS if rank in host)
    assert (store.size, store.local_size, store.local_peers) == (6, 3, here)
    assert store.extent() == standfast.Extent(list(range(6)), here, 2, 2)
    assert store.extent(0) == standfast.Extent([0, 1, 2, 3], here[:2], 2, 1)
    assert (store.extent(1).size, store.extent(1).local_peers) == (2, here[2:])
    for index, host in enumerate(HOSTS):
        for local_rank, peer in enumerate(host):
            place = standfast.Location(peer, *NAMES[peer], local_rank, index, os.uname().nodename)
            assert store.locate(peer) == store.locate(NAMES[peer]) == place
            assert store.host(peer) == place.host


def check_fences(store, rank):
    """All use the same keys. A late rank's would be stale or missing if a fence did not wait."""
    for index, (members, spellings, collecting, late) in enumerate(FENCES):
        if rank not in members:
            continue
        if rank in late:
            time.sleep(2)
        for key, value in values_of(rank, index).items():
            store.put(key, value)
        store.commit()
        spelling = spellings[rank % len(spellings)]
        if (rank + index) % 2:
            store.fence(spelling, collect=rank in collecting)
        else:
            store.fence(spelling, collect=rank in collecting, wait=False).wait()
        for peer in members:
            for key, value in values_of(peer, index).items():
                got = store.get(NAMES[peer] if index % 2 else peer, key, timeout=0)
                assert (type(got), got) == (type(value), value), (index, peer, key, got)
        store.fence(members)  # Nobody puts again while another still reads.


def check_scopes(store, rank, collect):
    keys = [(scope, f"{scope} {n}") for scope in ("local", "remote", "global") for n in range(3)]
    for scope, key in keys:
        store.put(key, f"{key} {rank} {collect}", scope=scope)
    store.commit()
    store.fence(collect=collect)
    for peer in range(store.size):
        hidden = None if peer == rank else "remote" if peer in store.local_peers else "local"
        for scope, key in keys:
            if scope == hidden:
                error = raised(store.get, peer, key)
                assert type(error) is standfast.NotFound and f"with {scope} scope" in str(error)
            else:
                assert store.get(peer, key) == f"{key} {peer} {collect}"
    store.fence()


def check_waiting(store, rank):
    pending = [store.get(peer, "later", wait=False) for peer in range(6)]
    start = time.monotonic()
    error = raised(store.get, (rank + 1) % 6, "missing", timeout=1)
    assert 1 <= time.monotonic() - start < 5
    assert type(error) is standfast.NotFound and "not committed within 1 s" in str(error)
    assert not any(get.test() for get in pending)
    store.fence()
    store.put("later", bytes([rank]) * (1 << 20))
    store.commit()
    assert [get.wait() for get in pending] == [bytes([peer]) * (1 << 20) for peer in range(6)]


def use_everything(world):
    store = standfast.store()
    check_job_keys(store, world.rank)
    check_fences(store, world.rank)
    check_scopes(store, world.rank, collect=False)
    check_scopes(store, world.rank, collect=True)
    check_waiting(store, world.rank)


def test_two_hosts_and_two_namespaces():
    words = program(use_everything)
    outcome = run_on_hosts(*words, ":", "-n", 1, *words, hosts=(2, 2), env=PATH).succeeded()
    assert sorted(outcome.by_rank("returned")) == list(range(6))


def mirror(_world):
    """Puts what it gets from the C++ program, for that to check."""
    store = standfast.store()
    wanted = [np.int8(-8), np.uint16(16), np.int64(-64), np.float32(0.5), np.float64(0.25)]
    wanted = {value.dtype.name: value for value in wanted} | {"string": "text", "bytes": b"\0\xff"}
    for key, value in wanted.items():
        got = store.get((0, 0), key)
        assert (type(got), got) == (type(value), value)
        store.put(key, got.item() if key.endswith("64") else got)
    store.commit()
    store.fence()
    store.fence()


def test_values_keep_their_type_between_cpp_and_python():
    words = (BUILD / "tests" / "jobs" / "store", ":", "-n", 1, *program(mirror))
    outcome = run_on_hosts(*words, hosts=(1, 1), env=PATH).succeeded()
    assert outcome.by_rank("done") == {0: [0, 1], 1: [0, 1]}


def outlive_a_host(world):
    store = standfast.store()
    store.put("collected", world.rank)
    store.commit()
    store.fence(collect=True)
    if world.rank == 0:
        store.put("not collected", 0)
        store.commit()
    report("ready")
    if world.rank == 0:
        until(lambda: False)
    waiting = store.get(0, "never", wait=False)
    errors = [raised(store.fence), raised(waiting.wait), raised(store.get, 0, "not collected")]
    assert all(type(error) is standfast.PeerFailed and error.ranks == [0] for error in errors)
    assert store.get(0, "collected") == 0
    store.fence([1, 2])
    report("error", str(errors[0]))


def test_the_loss_of_the_first_host_fails_only_what_needs_it():
    options = {"hosts": (1, 1, 1), "flags": QUICK_HEARTBEAT, "env": PATH}
    with Cluster(*program(outlive_a_host), **options) as cluster:
        cluster.reported("ready", 3)
        cluster.kill(cluster.hosts[0])
        outcome = cluster.finish()
    errors = outcome.by_rank("error")
    assert sorted(errors) == [1, 2], outcome.stderr
    assert errors[1] == errors[2] and "was lost with its host" in errors[1]


def read_much(world):
    store = standfast.store()
    values = {key: key.encode() * (3 << 20) for key in "ab"}
    if world.rank == 1:
        for key, value in values.items():
            store.put(key, value)
        store.commit()
    store.fence()
    if world.rank != 1:
        gets = [(key, store.get(1, key, wait=False)) for key in "ab" * 40]
        while gets:
            key, get = gets.pop(0)
            assert get.wait() == values[key]
    store.fence()
    report("agent's KiB", int(re.search(r"VmHWM:\s*(\d+)", proc(os.getppid(), "status"))[1]))


def test_many_gets_of_large_values_cost_the_agents_little():
    outcome = run_on_hosts(*program(read_much), hosts=(1, 2), flags=QUICK_HEARTBEAT, env=PATH)
    peaks = outcome.succeeded().by_rank("agent's KiB")
    assert len(peaks) == 3
    # Each reader gets 240 MiB. A sanitizer keeps freed memory.
    assert "STANDFAST_TEST_BUILD" in os.environ or max(peaks.values()) < 120 << 10, peaks


def collect_much(world):
    store = standfast.store()
    store.put("large", bytes([world.rank]) * (4 << 20))
    store.commit()
    store.fence(collect=True)
    for rank in range(world.size):
        assert store.get(rank, "large", timeout=0) == bytes([rank]) * (4 << 20)


@needs_root
def test_heartbeats_overtake_values_on_a_slow_link():
    """The values take 2.7 s, which is longer than a host may be silent."""
    shape = "tc qdisc add dev eth0 root tbf rate 25mbit burst 64k latency 50ms"
    options = {"hosts": (2, 2), "flags": QUICK_HEARTBEAT, "env": PATH}
    with Network(2, families=(4,)) as network:
        for host in range(2):
            command(*network.inside(host), *shape.split())
        with network.start(*program(collect_much), **options) as cluster:
            assert cluster.finish().succeeded().events("host_lost") == []


def meet_silence(world):
    store = standfast.store()
    store.put("key", world.rank)
    store.commit()
    if world.rank == 2:
        fence = store.fence(collect=True, timeout=60, wait=False)
        store.fence([2])  # The first arrival is in the ledger now.
        report("arrived")
        fence.wait()
    else:
        until(lambda: os.path.exists("silent"))
        get = store.get(2, "key", timeout=0, wait=False)
        start = time.monotonic()
        store.fence(collect=True, timeout=1)
        assert 1 <= time.monotonic() - start < 20
        error = raised(get.wait)
        assert type(error) is standfast.Timeout and error.ranks == [2]
        report("error", str(error))
    assert store.get(2, "key") == 2


def test_a_silent_host_that_is_still_in_the_job_holds_up_nobody_for_long():
    options = {"hosts": (1, 1, 1), "flags": ("--heartbeat-timeout", 30), "env": PATH}
    with Cluster(*program(meet_silence), **options) as cluster:
        cluster.reported("arrived", 1)
        agent = cluster.hosts[2].agent()
        os.kill(agent, signal.SIGSTOP)
        cluster.open_gate("silent")
        cluster.reported("error", 2)
        os.kill(agent, signal.SIGCONT)
        errors = cluster.finish().succeeded().by_rank("error")
    assert all("its host did not answer within 5 s" in error for error in errors.values())


def follow_a_move(world):
    store = standfast.store()
    store.put("pid", os.getpid())
    store.put("near", True, scope="local")
    store.commit()
    store.fence(collect=True)
    assert all(store.get(rank, "pid", timeout=0) for rank in range(world.size))
    for step in standfast.protect(state={}).steps(total=3):
        with step:
            if step.index == 1 and not os.path.exists("moved"):
                report("ready")
                until(lambda: os.path.exists("moved"))
            pids = np.zeros(world.size, int)
            world.allgather(np.array([os.getpid()]), pids)
            store.fence()
            assert [store.get(rank, "pid") for rank in range(world.size)] == pids.tolist()
    assert all(store.get(peer, "near") for peer in store.local_peers)
    report("peers", store.local_peers)


def test_a_host_is_replaced_and_its_ranks_publish_anew(tmp_path):
    python_jobs.hide_torch(tmp_path)  # Spares start sooner.
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), PATH["PYTHONPATH"]])}
    options = {"hosts": (2, 1), "standbys": 1, "flags": QUICK_HEARTBEAT, "env": env}
    with Cluster(*program(follow_a_move), **options) as cluster:
        cluster.assembled()
        cluster.reported("ready", 3)
        cluster.kill(cluster.hosts[0])
        cluster.open_gate("moved")
        outcome = cluster.finish().succeeded()
    assert outcome.by_rank("peers") == {0: [0, 1], 1: [0, 1], 2: [2]}
