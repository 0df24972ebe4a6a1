"""Larger jobs: many ranks, many hosts, and groups that meet through a tree."""

import functools
import os
import signal

import pytest
from networks import Network, needs_root
from real_jobs import FAULTY, GROUPS, HEALTHY, LINKS, PROTECTED, Job, name_of, one_error, run

RANKS = 16  # On one host, they make a tree of pairs.
OVER_LINKS = {"ranks": RANKS, "flags": ["--transport", LINKS]}
# On two cores, so many processes keep each other waiting.
PATIENT = ("--heartbeat-timeout", "20s")
ON_ONE_HOST = (*PATIENT, "--transport", "shm")


@functools.cache
def clean_bits(ranks):
    bits = run(PROTECTED, ranks=ranks, flags=ON_ONE_HOST).succeeded().by_rank("bits")
    assert len(bits) == ranks
    return bits


def check_repaired(outcome, ranks, lost):
    assert outcome.succeeded().by_rank("bits") == clean_bits(ranks)
    assert [event["rank"] for event in outcome.events("fault")] == lost


def test_128_ranks_on_one_machine_survive_a_kill():
    fault = "kill:rank=77,step=3,at=collective"
    check_repaired(run(PROTECTED, ranks=128, flags=ON_ONE_HOST, inject=[fault]), 128, [77])


@needs_root
def test_16_hosts_survive_the_kills_of_a_leader_and_of_a_follower():
    faults = ["kill:rank=8,step=3,at=collective", "kill:rank=21,step=5"]
    options = {"hosts": (2,) * 16, "flags": PATIENT, "inject": faults}
    with Network(16) as network, network.start(PROTECTED, **options) as cluster:
        check_repaired(cluster.finish(), 32, [8, 21])


@pytest.mark.skipif(LINKS != "tcp", reason="counts sockets")
def test_a_barrier_links_a_rank_only_to_its_neighbours():
    with Job(FAULTY, "meet", "linger=1", **OVER_LINKS) as job:
        pids = job.reported("first", RANKS)

        def sockets(rank):
            folder = f"/proc/{pids[rank]}/fd"
            names = [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]
            return sum("socket:" in name for name in names) - 2  # Its agent's, and its listener.

        # Two ranks that dial each other at once have a second connection for a moment.
        expected = [4, 1, 2, 1, 3, 1, 2, 1] * 2
        job.until(lambda _: [sockets(rank) for rank in range(RANKS)] == expected)


@pytest.mark.parametrize("count", [3, 5000])
def test_every_collective_is_right(count):
    outcome = run(HEALTHY, "results", f"count={count}", **OVER_LINKS).succeeded()
    assert len(outcome.by_rank("done")) == RANKS


@pytest.mark.parametrize("count", [9, 9000])
def test_every_mistake_gives_the_error_that_it_gives_in_shared_memory(count):
    def mistakes(transport):
        flags = ["--transport", transport]
        outcome = run(HEALTHY, "disagree", f"count={count}", ranks=9, flags=flags)
        topics = {line.split()[1] for line in outcome.succeeded().stdout.splitlines()} - {"done"}
        return {topic: one_error(outcome, topic, range(9)) for topic in topics}

    assert mistakes(LINKS) == mistakes("shm") != {}


@pytest.mark.parametrize("victim", [8, 11])
def test_a_timeout_names_the_late_rank_and_none_that_waits_for_it(victim):
    with Job(FAULTY, "late", f"victim={victim}", "timeout_ms=2000", **OVER_LINKS) as job:
        job.reported("first", RANKS - 1)
        job.open_gate("come")
        outcome = job.finish()
    error = one_error(outcome, "first", range(RANKS))
    assert (error["kind"], error["ranks"]) == ("timeout", [victim])
    assert f"{name_of(outcome, victim)} did not arrive within 2 s" in error["text"]


@pytest.mark.parametrize(("seed", "victim"), [(0, 0), (5, 8), (1, 15)])
def test_a_kill_in_mid_stream_is_one_error_on_all_survivors(seed, victim):
    with Job(FAULTY, "stream", f"seed={seed}", **OVER_LINKS) as job:
        os.kill(job.reported("running", RANKS)[victim], signal.SIGKILL)
        outcome = job.finish()
    survivors = [rank for rank in range(RANKS) if rank != victim]
    assert one_error(outcome, "first", survivors)["ranks"] == [victim]


def test_a_rank_can_leave_with_more_kept_results_than_a_message_holds():
    run(GROUPS, "kept", ranks=2, flags=["--transport", LINKS]).succeeded()
