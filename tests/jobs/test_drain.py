"""SIGTERM or SIGUSR1 in the loop: a host's ranks move or are dropped, or the job is saved."""

import os
import signal
import time

import pytest
from long_runs import (
    RESUMABLE,
    STEPS,
    Pace,
    check_resumes,
    committed,
    on_hosts,
    program,
    uninterrupted,
)
from real_jobs import Job, run, send
from replica_jobs import REPLICAS

SHARDED = "sharded=3000"
EVERY_STEP_ONCE = {rank: list(range(STEPS)) for rank in range(4)}


def to_the_launcher(job, number):
    send(job.launcher.pid, number)


def to_the_group(job, number):
    os.killpg(job.launcher.pid, number)


def to_the_ranks(job, number):
    for event in job.events("started"):
        send(event["pid"], number)


@pytest.mark.parametrize(
    ("deliver", "number", "words"),
    [
        (to_the_launcher, signal.SIGTERM, ()),
        (to_the_launcher, signal.SIGUSR1, (SHARDED,)),
        (to_the_group, signal.SIGTERM, ("count=2",)),
        (to_the_group, signal.SIGUSR1, ()),
        (to_the_ranks, signal.SIGTERM, ()),
    ],
)
def test_with_no_other_host_the_job_is_dumped_and_a_rerun_resumes(tmp_path, deliver, number, words):
    with Job(*program(*words), flags=["--checkpoint-dir", tmp_path]) as job:
        pace = Pace(job)
        deliver(job, number)
        pace.until("dumped")
        outcome = job.finish()
    assert outcome.events("fault") == []
    assert f"got {number.name}; the job was saved before step" in outcome.stderr
    check_resumes(outcome, tmp_path, *words)


@pytest.mark.parametrize("words", [(), (SHARDED,)])
def test_a_signal_to_every_host_ends_in_a_dump(tmp_path, words):
    with on_hosts(*words, standbys=1, flags=["--checkpoint-dir", tmp_path]) as cluster:
        pace = Pace(cluster)
        for host in cluster.hosts:
            to_the_group(host, signal.SIGTERM)
        cluster.events("draining", 4)
        pace.until("dumped")
        outcome = cluster.finish()
    assert outcome.events("fault") == outcome.events("repair") == []
    assert not (tmp_path / ".setup").exists()
    check_resumes(outcome, tmp_path, *words)


def test_a_signal_to_one_host_with_no_standby_dumps_all(tmp_path):
    with on_hosts(flags=["--checkpoint-dir", tmp_path]) as cluster:
        pace = Pace(cluster)
        to_the_launcher(cluster.hosts[1], signal.SIGTERM)
        pace.until("dumped")
        check_resumes(cluster.finish(), tmp_path)


@pytest.mark.parametrize(
    ("hosts", "node", "words"),
    [((1, 2, 1), 1, ()), ((1, 2, 1), 0, (SHARDED,)), ((4,), 0, ()), ((2, 2), 1, ("count=2",))],
)
def test_a_drain_to_a_standby_loses_no_step(hosts, node, words):
    with on_hosts(*words, hosts=hosts, standbys=1, flags=["--max-restarts", 0]) as cluster:
        pace = Pace(cluster)
        leaving = cluster.hosts[node]
        cluster.lost.append(leaving)
        to_the_launcher(leaving, signal.SIGTERM)
        pace.until("migrated")
        assert leaving.finish().succeeded().events("drained")[0]["ok"]
        outcome = pace.finish().succeeded()
    assert outcome.events("fault") == []
    assert len(outcome.reports("replacement")) == hosts[node]
    assert committed(outcome) == EVERY_STEP_ONCE
    assert outcome.by_rank("bits") == uninterrupted(*words)


def test_with_no_standby_a_job_that_may_shrink_goes_on_without_the_host():
    with on_hosts("samples=100", flags=["--min-ranks", 2]) as cluster:
        pace = Pace(cluster)
        leaving = cluster.hosts[1]
        cluster.lost.append(leaving)
        to_the_launcher(leaving, signal.SIGUSR1)
        pace.until("shrunk")
        leaving.finish().succeeded()
        outcome = pace.finish().succeeded()
    assert outcome.by_rank("seen") == {0: [1] * 100, 3: [1] * 100}


def test_a_standby_that_is_signalled_just_leaves():
    with on_hosts(standbys=1) as cluster:
        pace = Pace(cluster)
        cluster.lost.append(cluster.hosts[3])
        to_the_launcher(cluster.hosts[3], signal.SIGTERM)
        cluster.hosts[3].finish().succeeded()
        assert pace.finish().succeeded().events("decision") == []


def test_with_nothing_to_be_done_the_signal_ends_the_job_and_says_why():
    with Job(*program()) as job:
        Pace(job)
        to_the_launcher(job, signal.SIGTERM)
        outcome = job.finish()
    assert outcome.status == 128 + signal.SIGTERM
    assert "a dump needs --checkpoint-dir" in outcome.events("drained")[0]["reason"]


def test_the_grace_runs_out_in_a_step_that_does_not_end(tmp_path):
    with Job(*program(), flags=["--checkpoint-dir", tmp_path, "--grace", "200ms"]) as job:
        Pace(job)
        to_the_launcher(job, signal.SIGTERM)
        outcome = job.finish()
    assert outcome.status == 128 + signal.SIGTERM and outcome.events("dumped") == []
    (begun,), (drained,), (ended,) = (outcome.events(e) for e in ("draining", "drained", "exit"))
    assert drained["reason"] == "--grace of 200 ms has run out" and begun["time"] < drained["time"]
    # The ranks, which catch the signal, end by the agent's, and are not killed 5 s later.
    assert ended["time"] - drained["time"] < 5


@pytest.mark.parametrize("second", [signal.SIGTERM, signal.SIGINT])
def test_a_second_signal_ends_the_drain(tmp_path, second):
    with Job(*program(), flags=["--checkpoint-dir", tmp_path, "--grace", "1h"]) as job:
        Pace(job)
        to_the_launcher(job, signal.SIGTERM)
        job.events("draining")
        job.until(lambda seen: seen.status is not None or to_the_launcher(job, second))
        assert job.finish().status == 128 + second


def test_a_signal_that_reaches_the_ranks_again_and_again_is_one_request(tmp_path):
    with Job(*program(), flags=["--checkpoint-dir", tmp_path]) as job:
        pace = Pace(job)
        to_the_ranks(job, signal.SIGTERM)
        (begun,) = job.events("draining")
        # For longer than the agent takes to look at the ranks twice.
        job.until(lambda _: to_the_ranks(job, signal.SIGTERM) or time.time() > begun["time"] + 0.6)
        pace.until("dumped")
        assert job.finish().status == RESUMABLE


def test_ranks_that_outstay_a_dump_are_ended_and_the_status_stands(tmp_path):
    wrapped = ("sh", "-c", '"$@"; exec sleep 1000', "sh", *program())
    with Job(*wrapped, flags=["--checkpoint-dir", tmp_path, "--grace", "2s"]) as job:
        pace = Pace(job)
        to_the_launcher(job, signal.SIGTERM)
        pace.until("dumped")
        assert job.finish().status == RESUMABLE


@pytest.mark.parametrize("typed", ["~/my runs/", "./my runs", None])
def test_the_folder_may_be_typed_in_any_way(tmp_path, typed):
    env = {"HOME": str(tmp_path), "STANDFAST_CHECKPOINT_DIR": "my runs"}
    env |= {"STANDFAST_CHECKPOINT_EVERY": "2", "STANDFAST_CHECKPOINT_KEEP": "2"}
    flags = [f"--checkpoint_dir={typed}"] if typed else []
    run(REPLICAS, "steps=7", ranks=2, flags=flags, env=env, folder=tmp_path).succeeded()
    assert sorted(int(path.name[-9:]) for path in (tmp_path / "my runs").glob("view-*")) == [6, 7]
