"""A rank is lost outside a protected loop: all survivors get one error, which names it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from real_jobs import (
    FAULTY,
    KINDS,
    LINKS,
    QUICK_HEARTBEAT,
    TABLE,
    Job,
    all_but,
    name_of,
    one_error,
    run,
)

SMALL, LARGE = 4, 300_000
FROZEN = "is frozen: no heartbeat for 1 s"


def check_loss(how, cause, status, victim=2, kind="allreduce", count=SMALL, flags=()):
    words = (f"how={how}", f"victim={victim}", f"kind={KINDS.index(kind)}", f"count={count}")
    outcome = run(FAULTY, "lose", *words, flags=flags)
    account = f"{name_of(outcome, victim)} {cause}"
    for topic, operation in (("first", f"{kind} #2"), ("next", "barrier #3")):
        assert one_error(outcome, topic, all_but(victim)) == {
            "kind": "peer_failed",
            "ranks": [victim],
            "text": f'{operation} on group "world" failed: {account}',
        }
    assert outcome.status == status
    assert status == 0 or outcome.stderr.endswith(f"standfast: the job failed: {account}\n")


@pytest.mark.parametrize("count", [SMALL, LARGE])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank(victim, kind, count):
    check_loss("kill", "was killed by SIGKILL", 137, victim, kind, count)


@pytest.mark.parametrize("count", [SMALL, LARGE])
@pytest.mark.parametrize("kind", KINDS)
def test_a_rank_that_skips_a_collective_and_leaves(kind, count):
    check_loss("leave", "left the job", 0, kind=kind, count=count)


@pytest.mark.parametrize(("victim", "count"), [(0, SMALL), (2, LARGE)])
def test_a_frozen_rank(victim, count):
    def check(kind):
        check_loss("freeze", FROZEN, 137, victim, kind, count, QUICK_HEARTBEAT)

    # These jobs do little but wait, unless each rank has to start libfabric.
    with ThreadPoolExecutor(2 if LINKS == "fabric" else len(KINDS) // 2) as pool:
        list(pool.map(check, KINDS))


@pytest.mark.parametrize(
    ("how", "cause", "status"),
    [
        ("crash", "was killed by SIGSEGV", 139),
        ("throw", "was killed by SIGABRT", 134),
        ("exit", "exited with status 3", 3),
        ("fail", "ran out of data", 1),
    ],
)
def test_a_rank_that_fails_by_itself(how, cause, status):
    check_loss(how, cause, status)


def test_a_forked_child_does_not_hide_its_parents_death():
    check_loss("fork", "was killed by SIGKILL", 137, flags=("--heartbeat-timeout", "1h"))


def test_the_cause_is_seen_through_a_wrapper():
    for _ in range(5):  # The wrapper and the agent race to learn of the death.
        outcome = run("sh", "-c", '"$@"; exit $?', "sh", FAULTY, "lose", "how=kill", "victim=2")
        assert one_error(outcome, "first", all_but(2))["text"].endswith("was killed by SIGKILL")
        assert outcome.status == 137


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("kill -KILL $$", "was killed by SIGKILL"),
        ("kill -STOP $$", FROZEN),
        ("exit 0", "exited with status 0"),
    ],
)
def test_a_process_lost_before_it_joins(action, cause):
    script = f'if [ $RANK = 2 ]; then {action}; fi; exec "$@"'
    outcome = run("sh", "-c", script, "sh", FAULTY, "meet", flags=QUICK_HEARTBEAT)
    error = one_error(outcome, "first", all_but(2))
    assert (error["kind"], error["ranks"]) == ("peer_failed", [2])
    assert error["text"].endswith(f"{name_of(outcome, 2)} {cause}")


@pytest.mark.parametrize("room_kib", [9 << 10, 11 << 10])
def test_a_rank_with_too_little_memory_tells_all_why(room_kib):
    """With stacks of 8 MiB, the rooms run out at the board and at the second thread."""
    program = (FAULTY, "starved", "victim=2", f"room_kib={room_kib}")
    with Job(*program, via=("prlimit", f"--stack={8 << 20}")) as job:
        job.reported("init", 1)
        job.reported("first", 3)  # The others do not have to wait for its exit.
        job.open_gate("exit")
        outcome = job.finish()
    own = one_error(outcome, "init", [2])
    assert own["kind"] == "system"
    error = one_error(outcome, "first", all_but(2))
    assert (error["kind"], error["ranks"]) == ("peer_failed", [2])
    assert error["text"].endswith(f"could not join: {own['text']}")
    assert outcome.status == 1


def test_a_rank_with_no_memory_for_its_progress_thread_does_without():
    program = (FAULTY, "starved", "victim=2", f"room_kib={19 << 10}")
    outcome = run(*program, via=("prlimit", f"--stack={8 << 20}")).succeeded()
    assert outcome.by_rank("first") == dict.fromkeys(all_but())


def test_a_rank_with_no_memory_for_its_heartbeat_says_so():
    with Job(FAULTY, "starved", "victim=2", "room_kib=64") as job:
        job.open_gate("exit")
        outcome = job.finish()
    assert one_error(outcome, "init", [2])["text"].startswith("cannot start a thread")
    assert one_error(outcome, "first", all_but(2))["ranks"] == [2]


def test_a_wait_for_a_key_ends_when_a_rank_is_lost():
    error = one_error(run(TABLE, "lose", "victim=1"), "first", all_but(1))
    assert (error["kind"], error["ranks"]) == ("peer_failed", [1])


@pytest.mark.parametrize("words", [("how=kill",), ("how=leave", "status=4")])
def test_fail_fast_does_not_wait_for_the_survivors(words):
    outcome = run(FAULTY, "lose", "victim=2", "linger=1", *words, flags=["--fail-fast"])
    assert outcome.status == 1
    assert "the job failed: rank 2 " in outcome.stderr


def test_without_fail_fast_the_survivors_go_on():
    with Job(FAULTY, "lose", "victim=2", "linger=1", "how=leave", "status=4") as job:
        pids = job.reported("next", 3)
        assert set(pids.values()) <= set(job.processes())
        job.open_gate("exit")
        outcome = job.finish()
    assert outcome.status == 4
    assert "the job failed: rank 2 " in outcome.stderr
