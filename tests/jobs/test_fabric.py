"""Jobs over libfabric's tcp and shm providers. `make test-fabric` runs other files over them."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import test_links as links
import test_uniform
import test_windows as windows
from clusters import Cluster
from networks import Network, command, needs_root
from real_jobs import (
    COMMAND,
    DEADLINE,
    FAULTY,
    HEALTHY,
    MESSAGES,
    PROTECTED,
    QUICK_HEARTBEAT,
    Job,
    proc,
    run,
    send,
)


@pytest.fixture(autouse=True)
def fabric(monkeypatch):
    monkeypatch.setenv("STANDFAST_TRANSPORT", "fabric")
    monkeypatch.setenv("FI_PROVIDER", "tcp")


@pytest.fixture(params=["tcp", "shm"])
def provider(request, fabric, monkeypatch):
    monkeypatch.setenv("FI_PROVIDER", request.param)
    return request.param


def test_every_collective_gives_the_right_result(provider):
    assert links.passes("fabric", HEALTHY, "results", "count=20000", ranks=3).stderr == ""


def test_training_on_three_hosts_goes_through_resets_and_repairs(provider):
    links.test_training_has_the_bits_of_one_host_through_resets_and_repairs("interleaved")


def test_a_frozen_rank_is_one_error_on_all_survivors(provider):
    fault = ("freeze", 4, "broadcast", 100_000, "is frozen: no heartbeat for 1 s")
    links.test_a_lost_rank_is_one_error_on_all_survivors("fabric", *fault)


@pytest.mark.parametrize("seed", range(3))
def test_survivors_agree_after_kills_at_random_moments(provider, seed):
    test_uniform.test_survivors_agree_on_the_first_collective_that_failed(seed, "fabric")


def test_resets_in_mid_stream_lose_and_repeat_no_message(provider):
    assert links.passes("fabric", MESSAGES, "sizes", "resets=10", ranks=3).stderr == ""


def test_inject_writes_land_and_count_once_through_resets(provider):
    windows.test_inject_writes_land_and_count_once_through_resets("shared", "fabric")


@pytest.mark.parametrize("way", ["poll", "block", "fd"])
@pytest.mark.parametrize(("dies", "call"), windows.DEATHS)
def test_hello_failure(provider, way, dies, call):
    windows.test_hello_failure(way, dies, call)


def test_a_sender_may_exit_while_its_threads_run(provider):
    links.passes("fabric", MESSAGES, "parting", "how=exit", ranks=2)


def test_those_who_wait_for_a_busy_rank_sleep(provider):
    spent = run(FAULTY, "busy", "victim=2", "ms=2000").succeeded().by_rank("cpu_ms")
    assert all(spent[rank] < 2000 / 30 for rank in (0, 1, 3)), spent


def caught_signals(pid):
    (line,) = (line for line in proc(pid, "status").splitlines() if line.startswith("SigCgt"))
    caught = int(line.split()[1], 16)
    return {number for number in range(1, signal.SIGSYS + 1) if caught >> (number - 1) & 1}


def listening_at(pids):
    lines = command("ss", "-Hltunp").splitlines()
    ours = [line for line in lines if any(f"pid={pid}," in line for pid in pids)]
    return [line.split()[4].rpartition(":")[0] for line in ours]


def files_of(pids):
    return [file for pid in pids for file in Path("/dev/shm").glob(f"standfast-*-{pid}-*")]


def test_libfabric_takes_no_signal_and_stays_on_loopback(provider):
    with Job(FAULTY, "stream", "seed=1", env={"STANDFAST_TRANSPORT": "tcp"}) as job:
        usual = caught_signals(job.reported("running")[0])
    with Job(FAULTY, "stream", "seed=1") as job:
        pids = job.reported("running")
        assert "libfabric.so" in proc(pids[0], "maps")
        assert caught_signals(pids[0]) == usual
        # Each rank's own port, and with the tcp provider its endpoint's.
        assert listening_at(pids.values()) == ["127.0.0.1"] * (8 if provider == "tcp" else 4)
        send(pids[0], signal.SIGKILL)
        job.finish()


@pytest.mark.parametrize("victim", ["rank", "agent", "launcher"])
def test_a_kill_leaves_no_file(victim, monkeypatch):
    monkeypatch.setenv("FI_PROVIDER", "shm")
    with Job(FAULTY, "stream", "seed=1") as job:
        pids = job.reported("running")
        # What a kill would leave while a link is being made.
        space = os.stat("/proc/self/ns/pid").st_ino
        Path(f"/dev/shm/standfast-{space:x}-{pids[1]}-half-made").touch()
        assert files_of([pids[1]])
        target = {"rank": pids[1], "agent": job.agent(), "launcher": job.launcher.pid}[victim]
        send(target, signal.SIGKILL)
        job.finish()
    assert files_of(pids.values()) == []


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"STANDFAST_FABRIC_LIBRARY": "libnone.so"}, "cannot load libfabric: libnone.so"),
        ({"FI_PROVIDER": "pigeon"}, "no provider for FI_PROVIDER=pigeon"),
        ({"STANDFAST_ENCRYPT": "1"}, "--transport fabric cannot encrypt"),
    ],
    ids=["library", "provider", "encrypt"],
)
def test_a_job_that_cannot_have_it_says_why(variables, complaint):
    outcome = run(HEALTHY, "results", ranks=2, env=variables)
    assert outcome.status != 0 and complaint in outcome.stderr, outcome.stderr


def test_a_host_without_it_is_refused():
    with Cluster(PROTECTED, "paced", hosts=(1, 1)) as cluster:
        cluster.assembled()
        outcome = cluster.add(None, "--transport", "tcp").finish()
    assert outcome.status == 2
    assert "the job runs with --transport fabric, and it does not" in outcome.stderr


def test_hosts_with_different_providers_are_told_so():
    with Cluster(HEALTHY, "results", hosts=(1, 1), flags=QUICK_HEARTBEAT, start=False) as cluster:
        hosts = [
            cluster.add(node, env={"FI_PROVIDER": name}) for node, name in enumerate(["tcp", "shm"])
        ]
        outcomes = [host.finish() for host in hosts]
    assert all(outcome.status != 0 for outcome in outcomes)
    assert "give all hosts one FI_PROVIDER" in outcomes[0].stderr


@needs_root
def test_hosts_on_a_network_find_each_other_with_no_provider_named(monkeypatch):
    monkeypatch.delenv("FI_PROVIDER")
    with Network(3) as network, network.start(HEALTHY, "pipelined", hosts=(1, 2, 1)) as cluster:
        outcome = cluster.finish().succeeded()
    assert len(outcome.by_rank("done")) == 4 and outcome.stderr == ""


def test_the_benchmark_takes_it():
    words = [COMMAND, "bench", "allreduce", "--sizes=8,1M", "--iters=5", "--json"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE, check=True)
    assert json.loads(done.stdout)
    lacking = {**os.environ, "FI_PROVIDER": "pigeon"}
    failed = subprocess.run(
        words, capture_output=True, text=True, timeout=DEADLINE, check=False, env=lacking
    )
    assert failed.returncode != 0 and "FI_PROVIDER=pigeon" in failed.stderr
