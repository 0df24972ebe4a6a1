"""The flight recorder says what a late or a lost rank was doing."""

import os
import signal

import pytest
from real_jobs import FAULTY, QUICK_HEARTBEAT, Job, all_but, name_of, one_error

LOSS = 'allreduce #1 of 5 float32 labelled "loss" on group "world"'
BROADCAST = 'broadcast #1 of 5 float32 on group "pair"'
RECV = 'recv from rank 0 with tag 7 on group "world"'
DOINGS = {1: f"is in its own code, after {LOSS}", 2: f"is in {BROADCAST}", 3: f"is in {RECV}"}


def absentees(outcome, time):
    return "; ".join(
        f"{name_of(outcome, rank)} did not arrive within {time}, and {doing}"
        for rank, doing in DOINGS.items()
    )


def test_a_deadlines_error_says_what_each_late_rank_was_doing():
    with Job(FAULTY, "scattered", "timeout_ms=50") as job:
        job.reported("placed")
        job.open_gate("start")
        job.reported("first", 1)
        job.open_gate("come")
        outcome = job.finish()
    assert one_error(outcome, "first", all_but()) == {
        "kind": "timeout",
        "ranks": [1, 2, 3],
        "text": f'barrier #2 on group "world" failed: {absentees(outcome, "50 ms")}',
    }
    errands = outcome.by_rank("errand")
    assert (errands[1], errands[2], errands[3]["kind"]) == (None, None, "timeout")


@pytest.mark.parametrize(("victim", "pending"), [(2, BROADCAST), (3, RECV)], ids=["pair", "recv"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_fault_lists_the_lost_ranks_last_operations(number, victim, pending):
    with Job(FAULTY, "scattered", flags=QUICK_HEARTBEAT) as job:
        os.kill(job.reported("placed")[victim], number)
        (fault,) = job.events("fault")
    assert (fault["rank"], fault["operations"]) == (
        victim,
        [f"{LOSS}: done", f"{pending}: pending"],
    )


def test_a_warning_says_the_same_after_30_s_and_the_waits_go_on(long_wait):
    long_wait.events("warning", 3)
    long_wait.open_gate("come")
    outcome = long_wait.finish().succeeded()
    late = "did not arrive within 30 s, and"
    barrier = 'barrier #2 on group "world"'
    expected = [
        f"{barrier} is still waiting: {absentees(outcome, '30 s')}",
        f'broadcast #1 on group "pair" is still waiting: {name_of(outcome, 1)} {late} {DOINGS[1]}',
        f"{RECV} is still waiting: {name_of(outcome, 0)} {late} is in {barrier}",
    ]
    assert sorted(event["text"] for event in outcome.events("warning")) == expected
    assert sorted(outcome.stderr.splitlines()) == [f"standfast: warning: {t}" for t in expected]
    assert outcome.by_rank("first") == outcome.by_rank("errand") == dict.fromkeys(all_but())
