"""`standfast why`, and the same account when a deadline ends a job."""

import re
import signal

import pytest
from real_jobs import send, until
from watching import Watched

anywhere = pytest.mark.parametrize("where", [{}, {"hosts": (1, 2, 1)}], ids=["alone", "hosts"])
LOSS = 'allreduce #2 of 5 float32 labelled "loss" on group "world"'
CROSSED = [
    'rank 0 waits for rank 1 in allreduce #1 of 5 float32 on group "left"',
    'rank 1 waits for rank 0 in allreduce #1 of 5 float32 on group "right"',
    'ranks 2-3 wait for ranks 0-1 in barrier #2 on group "world"',
    "There is a deadlock: ranks 0-1 wait for each other:",
]


@anywhere
def test_a_rank_that_sleeps_is_named_with_its_stack(where):
    with Watched("sleeps", **where) as job:
        job.until_waiting(0, 1, 3)
        lines = job.why().splitlines()
        assert lines[1:3] == [f"ranks 0-1, 3 wait for rank 2 in {LOSS}", "The cause is rank 2:"]
        assert f"pid {job.pids[2]}) is in its own code, after barrier #1" in lines[3]
        assert any("in load_batch" in line for line in lines[4:])
        assert job.why("--all").count("in sleeps") == 5
        assert job.finish().events("stalled") == []


@anywhere
@pytest.mark.parametrize("frozen", [2, 1], ids=["late", "arrived"])
def test_a_frozen_rank_is_named(where, frozen):
    with Watched("sleeps", flags=["--heartbeat-timeout", "10m"], **where) as job:
        job.until_waiting(0, 1, 3)
        send(job.pids[frozen], signal.SIGSTOP)
        job.until(lambda seen: seen["ranks"][frozen]["state"] == "frozen")
        seen = job.json("why")
        waiting = [rank for rank in (0, 1, 3) if rank != frozen]
        assert seen["waits"] == [{"ranks": waiting, "operation": LOSS, "awaited": [2]}]
        assert seen["roots"] == sorted({frozen, 2})
        assert f"pid {job.pids[frozen]}) is frozen, and is in " in job.text("why")
        send(job.pids[frozen], signal.SIGCONT)
        job.finish()


@anywhere
def test_ranks_that_wait_in_different_groups_are_a_deadlock(where):
    with Watched("crossed", **where) as job:
        job.until_waiting(0, 1, 2, 3)
        job.until(lambda seen: seen["cycles"])
        text = job.why()
        assert text.splitlines()[1:5] == CROSSED
        assert text.count("groups[world.rank].allreduce(data)") == 2
        assert job.json("why")["cycles"] == [[0, 1]]


def test_a_chain_through_a_message_and_a_fence_leads_to_its_root():
    with Watched("chain") as job:
        job.until(lambda seen: seen["roots"] == [1] and seen["waits"][0]["awaited"] == [1])
        job.until_waiting(0, 2, 3)
        assert job.text("why").splitlines()[1:4] == [
            "ranks 0, 2 wait for rank 1 in a fence of the store",
            'rank 3 waits for rank 0 in recv from rank 0 with tag 7 on group "world"',
            "The cause is rank 1:",
        ]
        job.finish()


def test_a_rank_that_holds_pythons_lock_is_named_without_a_stack():
    with Watched("holds_the_lock") as job:
        job.job.reported("holding", 1)
        job.until_waiting(0, 1, 3)
        job.job.until(lambda _: "native code may hold Python's lock" in job.text("why"))
        assert job.json("why")["roots"] == [2]


def test_a_silent_host_is_named_by_the_others():
    with Watched("sleeps", hosts=(2, 1, 1), flags=["--heartbeat-timeout", "10m"]) as job:
        job.until_waiting(0, 1, 3)
        job.job.signal_host(job.job.hosts[1], signal.SIGSTOP)
        job.job.until(lambda _: "is on a host that does not answer" in job.text("why"))
        # On a busy machine another host may be too slow with its answer too.
        job.job.until(lambda _: job.json("why")["roots"] == [2])


def test_a_silent_controller_does_not_have_the_other_hosts_blamed():
    with Watched("sleeps", hosts=(1, 1, 2), flags=["--heartbeat-timeout", "10m"]) as job:
        (chair,) = (host for host in job.until_waiting(0, 1, 3)["hosts"] if host["controller"])
        send(chair["agent"], signal.SIGSTOP)
        seen = job.until(lambda seen: not seen["hosts"][0]["answered"])
        assert seen["roots"] in ([0], [0, 2])  # By which of the other hosts was asked.
        assert "unasked" in [rank["state"] for rank in seen["ranks"]]


def test_a_look_at_a_rank_that_awaits_its_welcome_does_it_no_harm():
    with Watched(
        "sleeps", hosts=(2, 1, 1), flags=["--heartbeat-timeout", "10m"], gated=True
    ) as job:
        job.job.assembled()
        job.job.events("started", 4)
        others = [host.agent() for host in job.job.hosts[1:]]
        for agent in others:  # There is no quorum for a welcome.
            send(agent, signal.SIGSTOP)
        job.job.open_gate("join")
        job.until(lambda seen: seen["ranks"][0]["activity"] == "has not communicated yet")
        assert job.json("why")["ranks"][0]["state"] == "starting"
        for agent in others:
            send(agent, signal.SIGCONT)
        job.finish()


def test_a_label_cannot_steer_the_terminal():
    label = '\x1b[2J"<b>\n\x9b2J'
    with Watched("sleeps", label) as job:
        assert label in job.until_waiting(0, 1, 3)["waits"][0]["operation"]
        for verb in ("why", "status"):
            assert ' [2J"<b>  2J' in (text := job.text(verb)) and "\x1b" not in text


def test_nor_can_it_when_the_job_ends():
    with Watched("expires", "\x1b[2J\x9b2J\n", flags=["--fail-fast"]) as job:
        outcome = job.job.finish()
    remarks = "\n".join(re.findall(r"^standfast: .*", outcome.stderr, re.MULTILINE))
    assert 'labelled " [2J 2J "' in remarks and not {"\x1b", "\x9b"} & set(remarks)


@anywhere
def test_a_job_that_a_deadline_ends_gives_the_account(where):
    with Watched("crossed", flags=["--timeout", 3], **where) as job:
        outcome = job.job.finish()
    assert outcome.status == 1
    assert "".join(f"standfast:   {line}\n" for line in CROSSED) in outcome.stderr
    assert outcome.stderr.splitlines()[-1].startswith("standfast: the job failed")
    assert outcome.events("stalled")[0]["account"].splitlines()[:4] == CROSSED


@anywhere
def test_so_does_one_that_a_fences_deadline_ends(where):
    with Watched("fenced", flags=["--fail-fast"], **where) as job:
        outcome = job.job.finish()
    lines = outcome.events("stalled")[0]["account"].splitlines()
    assert lines[:2] == [
        "ranks 0-1, 3 wait for rank 2 in a fence of the store",
        "The cause is rank 2:",
    ]
    assert outcome.status == 1 and any("in load_batch" in line for line in lines)


def test_deadlines_that_keep_coming_do_not_put_off_fail_fast():
    flags = ["--fail-fast", "--heartbeat-timeout", "10m"]
    with Watched("keeps_missing_deadlines", hosts=(2, 1, 1), flags=flags) as job:
        quiet = job.until(lambda seen: len(seen["hosts"]) == 3)["hosts"]
        quiet = next(host for host in quiet if not host["controller"] and 0 not in host["ranks"])
        send(quiet["agent"], signal.SIGSTOP)  # So that no account is complete before the next.
        job.job.open_gate("fence")
        job.job.reported("missed", 1)
        job.job.open_gate("go")
        until(lambda: job.pids[0] not in job.job.hosts[0].processes())
        send(quiet["agent"], signal.SIGCONT)
        outcome = job.job.finish()
    account = outcome.events("stalled")[0]["account"]
    assert outcome.status == 1 and "The controller has not answered" not in account
    assert account.startswith("rank 0 waits for rank 2 in a fence of the store")


def test_a_deadline_that_the_program_has_handled_is_not_blamed_for_a_later_failure():
    with Watched("forgives") as job:
        job.job.reported("forgave")
        # The controller has looked again once it has seen so much of the loop.
        job.until(lambda seen: seen["loop_seconds"] > 3)
        job.job.open_gate("go")
        outcome = job.job.finish()
    assert outcome.status == 1 and "deadline" not in outcome.stderr


def test_nor_is_one_after_which_the_ranks_pass_a_fence():
    with Watched("forgives_a_fence") as job:
        job.job.reported("forgave")
        job.until(lambda seen: seen["ranks"][0]["quiet_seconds"] > 4)
        job.job.open_gate("go")
        outcome = job.job.finish()
    assert outcome.status == 1 and "deadline" not in outcome.stderr
