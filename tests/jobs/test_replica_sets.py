"""Declared replicas, and the rest of what a program can tell the protected loop."""

import random
import signal
import subprocess
import time

import pytest
from python_jobs import Outcome
from real_jobs import DEADLINE, Job, all_but, one_error, run, send, until
from replica_jobs import (
    REPLICAS,
    all_fail,
    calls,
    check_bits,
    checkpoints,
    lost,
    moves,
    release,
    repaired,
    resumed_at,
)

EXPERTS = ("count=2", "experts=300", "expert_count=2", "expert_shift=1")


@pytest.mark.parametrize(("rank", "dense", "experts"), [(0, 2, 1), (3, 1, 2)])
def test_each_set_comes_from_its_own_holders(rank, dense, experts):
    outcome = repaired(EXPERTS, inject=[f"kill:rank={rank},step=3,at=update"])
    assert moves(outcome) == [("dense", dense, rank), ("experts", experts, rank)]


def test_a_set_that_has_lost_all_holders_of_a_shard_takes_all_back_to_the_checkpoint():
    words = ("fault=memory", "by=0,1", "at=3", "hit=1")
    outcome = repaired(EXPERTS, *words, flags=checkpoints())
    assert resumed_at(outcome) == [2] and moves(outcome) == []


def test_uneven_holders():
    faults = ["kill:rank=4,step=2", "kill:rank=1,step=5", "kill:rank=3,step=7,at=update"]
    outcome = repaired(("holders=4,0/1,2,3", "moved=10"), ranks=5, inject=faults)
    assert lost(outcome) == [1, 3, 4] and ("dense", 0, 4) in moves(outcome)


def test_very_many_sets_within_the_limit():
    outcome = repaired(("count=2", "sets=300"), "fault=memory", "by=0,3", "at=3", "hit=1")
    assert len(moves(outcome)) == 600


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("count=3", "3 copies"),
        ("count=5", "5 copies"),
        ("count=-1", "negative"),
        ("count=2 shift=3", "shift"),
        ("count=2 shift=-1", "shift"),
        ("holders=0,1/2", "rank 3"),
        ("holders=0,1/1,2,3", "rank 1"),
        ("holders=0,1/2,3,4", "names rank 4"),
        ("holders=0,1//2,3", "no holder"),
    ],
)
def test_a_bad_declaration_is_refused(words, phrase):
    outcome = all_fail(run(REPLICAS, *words.split()), '"dense"', phrase)
    assert one_error(outcome, "protected", all_but())["kind"] == "invalid_argument"
    assert outcome.reports("committed") == outcome.events("replaced") == []


@pytest.mark.parametrize(
    "words",
    [
        "count=2 count@2=4",
        "count=2 shift@2=1",
        "experts@2=10",
        "snapshot_every@2=2",
        "verify_every@2=2",
        "count@2=3",
    ],
)
def test_a_rank_that_declares_otherwise_is_named(words):
    outcome = all_fail(run(REPLICAS, *words.split()))
    assert one_error(outcome, "outcome", all_but())["ranks"] == [2]
    assert outcome.reports("committed") == outcome.events("replaced") == []


def test_holders_whose_arrays_differ_end_the_repair_with_the_arrays_name():
    outcome = run(REPLICAS, "count=2", "words@2=499", "fault=memory", "by=2", "at=3", "hit=1")
    assert one_error(all_fail(outcome, '"dense"', '"words"'), "outcome", all_but())["ranks"] == [2]


def test_snapshots_that_do_not_fit_are_refused_with_their_cost():
    outcome = all_fail(run(REPLICAS, "vast=4096"), "snapshot")
    for error in outcome.by_rank("protected").values():
        assert "snapshot" in error["text"] and "TiB" in error["text"]


def test_without_a_clean_callback_a_memory_fault_counts_as_a_hit():
    outcome = repaired(("count=2",), "phases=0", "fault=memory", "by=1", "at=3", "hit=1")
    assert outcome.events("repair")[0]["targets"] == [1]


def test_a_rank_that_stops_in_mid_update_is_mended_though_nothing_was_hit():
    outcome = repaired(("count=2",), "fault=memory", "by=1", "at=3", "place=update")
    assert moves(outcome) == [("dense", 3, 1)]


@pytest.mark.parametrize("words", ["fault=link", "fault=memory hit=1"])
def test_a_report_from_another_thread_ends_a_wait(words):
    outcome = repaired(("count=2",), *words.split(), "by=1", "at=3", "place=thread")
    assert outcome.by_rank("reported") == {1: None}
    assert outcome.by_rank("woken")[1]["ranks"] == [1] and resumed_at(outcome) == [3]


def test_a_process_fault_cannot_be_reported():
    outcome = repaired((), "fault=process", "by=1", "at=3")
    assert outcome.by_rank("reported")[1]["kind"] == "invalid_argument" and calls(outcome) == {}


@pytest.mark.parametrize("phase", ["stop", "load", "rebuild", "rollback"])
def test_a_callback_that_fails_on_one_rank_ends_the_job(phase):
    rank = 1 if phase == "rebuild" else 2
    words = ("fault=corrupted", "by=1", "at=3", f"fail@{rank}={phase}")
    outcome = run(REPLICAS, *words, flags=checkpoints())
    all_fail(outcome, f"rank {rank}", "the device is gone")
    assert outcome.events("replaced") == []


@pytest.mark.parametrize("phase", ["stop", "clean", "load", "rollback"])
@pytest.mark.parametrize("state", [(), ("sharded=100",)], ids=["replicated", "sharded"])
def test_a_death_in_a_callback_restarts_the_sequence(state, phase):
    words = ("fault=corrupted", "by=1", "at=3", "hit=1", f"die@2={phase}")
    assert lost(repaired(state, *words, flags=checkpoints())) == [2]


def test_a_restart_goes_on_from_the_last_committed_step():
    outcome = repaired(("count=2",), "strand=4", "victim=1", flags=checkpoints(100))
    assert set(resumed_at(outcome)) == {5}
    assert sorted(outcome.by_rank("replacement")) == all_but()


def test_without_checkpoints_a_restart_ends_the_job():
    all_fail(run(REPLICAS, "strand=4", "victim=1"), "rank 1", ranks=all_but(1))


def alone(*words):
    done = subprocess.run(
        [REPLICAS, *words], capture_output=True, text=True, timeout=DEADLINE, check=False
    )
    return Outcome(done.returncode, done.stdout, done.stderr, [])


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ((), "at=100"),
        ((), "fault=link"),
        ((), "fault=link place=update"),
        ((), "fault=memory"),
        (("snapshot_every=2",), "fault=memory hit=1"),
    ],
)
def test_a_world_of_one_with_no_launcher_retries(state, words):
    outcome = check_bits(alone(*state, "by=0", "at=3", *words.split()), *state, ranks=1)
    assert calls(outcome)["rollback"] == ("fault" in words)


def test_a_world_of_one_with_no_launcher_and_no_copy_ends_with_the_reason():
    outcome = alone("snapshot_every=0", "fault=memory", "hit=1", "by=0", "at=3")
    all_fail(outcome, "as planned", "good copy", ranks=[0])


MIXES = [
    EXPERTS,
    ("count=2", "sharded=300", "snapshot_every=3"),
    ("sharded=300",),
    ("count=1", "snapshot_every=0"),
]


@pytest.mark.parametrize("seed", range(8))
def test_kills_at_random_moments_beside_a_reported_fault(seed):
    """The last step waits until the kills are done."""
    chance = random.Random(seed)
    state = (*MIXES[seed % len(MIXES)], "steps=60")
    kind = chance.choice(["link", "memory hit=1", "corrupted hit=1", "numerical"])
    fault = f"fault={kind} by={chance.randrange(4)} at={chance.randrange(3, 12)}".split()
    with Job(REPLICAS, "paced", *state, *fault, flags=checkpoints(7)) as job:
        release(job, 1)
        job.reported("committed")
        until(lambda: list(job.folder.glob("checkpoints/view-*-step-000000000")))
        release(job, 59)
        for _ in range(3):
            time.sleep(chance.uniform(0, 0.03))
            seen = job.so_far()
            holders = seen.reports("original") + seen.reports("replacement")
            send(chance.choice(holders)["pid"], signal.SIGKILL)
        release(job, 60)
        check_bits(job.finish(), *state)
