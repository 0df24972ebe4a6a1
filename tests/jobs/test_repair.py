"""The protected loop ends with the bits of a run without faults, or ends the job with a reason."""

import collections
import functools
import os
import random
import signal
import time

import pytest
from real_jobs import BUILD, PROTECTED, QUICK_HEARTBEAT, Job, all_but, one_error, run, send

STEPS = 8


@functools.cache
def clean_bits(*words):
    bits = run(PROTECTED, *words).succeeded().by_rank("bits")
    assert len(set(bits.values())) == 4
    return bits


def check_repaired(outcome, lost, words=()):
    """`lost` has a rank once for each time that it was lost."""
    assert outcome.succeeded().by_rank("bits") == clean_bits(*words)
    assert sorted(event["rank"] for event in outcome.events("fault")) == sorted(lost)
    assert outcome.events("warning") == []
    first, last = ({r["rank"]: r["pid"] for r in outcome.reports(t)} for t in ("original", "bits"))
    assert [rank for rank in range(4) if first[rank] == last[rank]] == all_but(*lost)
    commits = collections.Counter((r["rank"], r["value"]) for r in outcome.reports("committed"))
    assert set(commits.values()) == {1}
    return outcome


def repaired(*inject, lost, **options):
    return check_repaired(run(PROTECTED, inject=inject, **options), lost)


@pytest.mark.parametrize("step", [0, 3, STEPS - 1])
@pytest.mark.parametrize("point", ["idle", "collective", "update"])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_kill(rank, point, step):
    repaired(f"kill:rank={rank},step={step},at={point}", lost=[rank])


@pytest.mark.parametrize(("rank", "point"), [(0, "idle"), (1, "collective"), (3, "update")])
def test_a_freeze(rank, point):
    repaired(f"freeze:rank={rank},step=3,at={point}", lost=[rank], flags=QUICK_HEARTBEAT)


@pytest.mark.parametrize("point", ["idle", "collective", "update"])
def test_a_slow_rank_is_waited_for(point):
    assert repaired(f"slow:rank=1,step=3,at={point},for=50ms", lost=[]).events("injected")


def test_a_rank_that_misses_the_deadline_is_replaced():
    outcome = repaired("slow:rank=1,step=3,for=1h", lost=[1], flags=["--timeout", "2s"])
    assert outcome.events("fault")[0]["cause"] == "missed the deadline of a collective"


@pytest.mark.parametrize("spares", [0, 1, 2])
def test_rank_1_then_rank_0_then_a_replacement(spares):
    faults = ("kill:rank=1,step=1", "kill:rank=0,step=3", "kill:rank=1,step=5")
    outcome = repaired(*faults, lost=[1, 0, 1], flags=["--spares", spares])
    assert outcome.by_rank("holders") == {0: "or", 1: "orr", 2: "o", 3: "o"}
    assert len({r["value"] for t in ("original", "replacement") for r in outcome.reports(t)}) == 1
    assert spares > 0 or outcome.events("spare_ready") == []


def test_three_ranks_at_once():
    repaired(*(f"kill:rank={rank},step=3,at=update" for rank in (0, 1, 3)), lost=[0, 1, 3])


@pytest.mark.parametrize("kind", ["kill", "freeze"])
@pytest.mark.parametrize("rank", [0, 2], ids=["sender", "replacement"])
def test_a_fault_during_the_repair(kind, rank):
    faults = ("kill:rank=2,step=3", f"{kind}:rank={rank},at=repair")
    repaired(*faults, lost=[2, rank], flags=QUICK_HEARTBEAT)


@pytest.mark.parametrize("script", ['"$@"; exit $?', 'exec "$@"', '"$@"; true'])
def test_through_a_wrapper(script):
    faults = ["kill:rank=0,step=2", "kill:rank=3,step=5,at=update"]
    check_repaired(run("sh", "-c", script, "sh", PROTECTED, inject=faults), [0, 3])


def test_an_exception_that_comes_once():
    check_repaired(run(PROTECTED, "throw_once", "victim=1", "at=3"), [1])


def test_a_warm_spare_takes_the_rank_and_a_dead_one_is_made_again():
    with Job(PROTECTED, "wait", "victim=1", "at=3") as job:
        victim = job.reported("waiting", 1)[1]
        os.kill(job.events("spare_ready")[0]["pid"], signal.SIGKILL)
        spare = job.events("spare_ready", 2)[1]["pid"]
        os.kill(victim, signal.SIGKILL)
        outcome = job.finish().succeeded()
    assert outcome.by_rank("bits") == clean_bits()
    assert [(event["pid"], event["warm"]) for event in outcome.events("replaced")] == [
        (spare, True)
    ]
    assert [event["text"] for event in outcome.events("warning")] == [
        "a spare was killed by SIGKILL"
    ]


@pytest.mark.parametrize("seed", range(16))
def test_kills_at_random_moments(seed):
    """Rank 3 is spared, and holds the job before its end until the kills are done."""
    chance = random.Random(seed)
    words = ("steps=150", f"count={chance.choice([10, 3000])}", f"groups={int(seed >= 12)}")
    lost = []
    with Job(PROTECTED, "wait", "victim=3", "at=149", *words) as job:
        job.reported("committed", 8)
        for _ in range(3):
            time.sleep(chance.uniform(0, 0.01))
            seen = job.so_far()
            holder = chance.choice(
                [r for t in ("original", "replacement") for r in seen.reports(t) if r["rank"] != 3]
            )
            if holder not in lost:
                lost.append(holder)
                send(holder["pid"], signal.SIGKILL)
        job.open_gate("go")
        check_repaired(job.finish(), [holder["rank"] for holder in lost], words)


@pytest.mark.parametrize("point", ["idle", "send", "recv", "collective", "update"])
@pytest.mark.parametrize(("rank", "step"), [(0, 0), (3, 4)])
def test_subgroups_and_messages_in_the_loop(rank, step, point):
    faults = [f"kill:rank={rank},step={step},at={point}", f"kill:rank=1,step=6,at={point}"]
    check_repaired(run(PROTECTED, "groups=1", inject=faults), [rank, 1], ["groups=1"])


def test_the_events_tell_the_story():
    outcome = repaired("kill:rank=2,step=3", lost=[2], flags=["--spares", 0])
    story = [event["event"] for event in outcome.all_events]
    assert story == [
        "job",
        *["started"] * 4,
        *["injected", "fault", "decision", "strategy", "replaced", "repair", "recovered", "exit"],
    ]
    assert outcome.events("fault")[0]["operations"][-1].endswith('on group "world": done')
    assert outcome.events("decision")[0]["group"] == 1
    assert outcome.events("strategy")[0]["strategy"] == "replace"
    (repair,) = outcome.events("repair")
    assert (repair["step"], repair["targets"], repair["sources"]) == (3, [2], [0, 1, 3])
    assert outcome.events("recovered")[0]["step"] == 3
    assert outcome.events("exit")[0]["status"] == 0


def test_a_fault_that_is_never_reached_is_a_warning():
    outcome = run(PROTECTED, inject=["kill:rank=2,step=99"]).succeeded()
    assert "warning: --inject kill:rank=2,step=99 was never reached" in outcome.stderr


@pytest.mark.parametrize("inject", [[], ["kill:rank=1,step=3,at=update"], ["kill:rank=2,step=3"]])
def test_stop_ends_the_loop_everywhere_at_one_boundary(inject):
    outcome = run(PROTECTED, "stop", "victim=1", "at=3", inject=inject).succeeded()
    assert outcome.by_rank("bits") == clean_bits("steps=4")


def test_all_ranks_may_leave_early():
    assert run(PROTECTED, "break", "at=4").succeeded().by_rank("bits") == clean_bits("steps=4")


@pytest.mark.parametrize("mode", ["break", "miscount"])
def test_a_disagreement_ends_the_loop_and_replaces_nobody(mode):
    outcome = run(PROTECTED, mode, "victim=1", "at=3")
    error = one_error(outcome, "outcome", all_but())
    assert (error["kind"], error["ranks"]) == ("mismatch", [1])
    assert (outcome.status, outcome.events("replaced")) == (1, [])


def test_a_kill_after_the_closing_vote_fails_the_job():
    outcome = run(PROTECTED, "die_after", "victim=2")
    assert outcome.by_rank("bits") == clean_bits()
    assert outcome.status == 137
    assert outcome.stderr.splitlines()[-1].startswith("standfast: the job failed: rank 2 ")


@pytest.mark.parametrize(("mode", "status"), [("crash", 139), ("throw", 5)])
def test_a_bug_does_not_loop(mode, status):
    outcome = run(PROTECTED, mode, "victim=1", "at=3")
    error = one_error(outcome, "outcome", all_but(1))
    assert error["ranks"] == [1]
    assert error["text"].endswith("there is no repair: it failed 3 times in a row")
    assert (outcome.status, len(outcome.events("fault"))) == (status, 3)


def test_a_replacement_whose_set_up_differs_ends_the_job():
    outcome = run(PROTECTED, "stray", inject=["kill:rank=1,step=3"])
    assert outcome.status == 5
    assert "a replacement cannot repeat set-up collective #3 (barrier)" in outcome.stderr


@pytest.mark.parametrize("most", [0, 1])
def test_max_restarts(most):
    faults = ["kill:rank=1,step=2", "kill:rank=2,step=5"]
    outcome = run(PROTECTED, inject=faults, flags=["--max-restarts", most])
    assert (outcome.status, len(outcome.events("replaced"))) == (137, most)
    assert one_error(outcome, "outcome", all_but(most + 1))["ranks"] == [most + 1]
    assert outcome.events("gave_up")[0]["reason"].endswith(f"--max-restarts is {most}")


@pytest.mark.parametrize("ranks", [1, 4])
def test_the_loss_of_all_ranks_ends_the_job(ranks):
    outcome = run(
        PROTECTED, ranks=ranks, inject=[f"kill:rank={r},step=3,at=update" for r in range(ranks)]
    )
    assert outcome.status == 137
    assert outcome.stderr.endswith("no rank with a good copy of the state is left\n")


def test_fail_fast_leaves_a_repair_alone():
    repaired("kill:rank=2,step=3", lost=[2], flags=["--fail-fast"])


def test_the_example_prints_the_same_weights_after_a_kill():
    example = BUILD / "examples" / "regression"
    clean = run(example).succeeded().stdout
    assert [float(line) for line in clean.split()] == pytest.approx([2, -1, 0.5, 3], abs=0.02)
    faulty = run(example, inject=["kill:rank=0,step=100"]).succeeded()
    assert (faulty.stdout, len(faulty.events("recovered"))) == (clean, 1)
