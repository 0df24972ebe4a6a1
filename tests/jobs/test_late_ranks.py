"""Slow is not dead. The sleeps here are the pauses under test, and wait for nothing."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time

import pytest
from real_jobs import (
    FAULTY,
    HEALTHY,
    HEARTBEAT,
    QUICK_HEARTBEAT,
    Job,
    all_but,
    name_of,
    one_error,
    run,
    state_of,
    until,
)

LONG_PAUSE = 2 * HEARTBEAT


def finishes_unharmed(job):
    job.open_gate("finish")
    outcome = job.finish().succeeded()
    assert outcome.events("fault") == []


@pytest.mark.parametrize(
    ("words", "flags"), [(["timeout_ms=1000"], []), ([], ["--timeout", "1s"])], ids=["call", "job"]
)
def test_a_timeout_names_the_late_rank(words, flags):
    with Job(FAULTY, "late", "victim=2", *words, flags=flags) as job:
        job.reported("first", 3)
        job.open_gate("come")
        outcome = job.finish()
    assert one_error(outcome, "first", all_but()) == {
        "kind": "timeout",
        "ranks": [2],
        "text": f'barrier #2 on group "world" failed: {name_of(outcome, 2)} did not arrive '
        'within 1 s, and is in its own code, after barrier #1 on group "world"',
    }


def test_a_busy_rank_is_not_dead_and_those_who_wait_for_it_sleep():
    pause_ms = 3000 * HEARTBEAT
    outcome = run(FAULTY, "busy", "victim=2", f"ms={pause_ms}", flags=QUICK_HEARTBEAT).succeeded()
    spent = outcome.by_rank("cpu_ms")
    assert all(spent[rank] < pause_ms / 30 for rank in all_but(2)), spent


def test_leaving_needs_no_answer_from_a_frozen_peer():
    with Job(FAULTY, "give_up", ranks=2, flags=["--heartbeat-timeout", "1h"]) as job:
        frozen = job.events("started", 2)[1]["pid"]
        until(lambda: state_of(frozen) == "T")
        job.open_gate("leave")
        job.reported("first", 1)
        os.kill(frozen, signal.SIGCONT)
        outcome = job.finish().succeeded()
    assert one_error(outcome, "first", [0])["kind"] == "aborted"


def test_a_pause_of_the_whole_job_harms_nothing():
    with Job(HEALTHY, "steady", flags=[*QUICK_HEARTBEAT, "--timeout", LONG_PAUSE]) as job:
        job.reported("running")
        os.killpg(job.launcher.pid, signal.SIGSTOP)
        time.sleep(LONG_PAUSE + 0.2)
        os.killpg(job.launcher.pid, signal.SIGCONT)
        finishes_unharmed(job)


@contextlib.contextmanager
def debugged(pid):
    """Holds all threads of a process, as a debugger does at a breakpoint."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None, use_errno=True).ptrace
    threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    for thread in threads:
        if ptrace(seize, thread, None, None) != 0:
            pytest.skip(f"ptrace is not allowed: {os.strerror(ctypes.get_errno())}")
        ptrace(interrupt, thread, None, None)
        os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        for thread in threads:
            ptrace(detach, thread, None, None)


def test_a_rank_under_a_debugger_is_late():
    with Job(HEALTHY, "steady", flags=QUICK_HEARTBEAT) as job:
        with debugged(job.reported("running")[1]):
            time.sleep(LONG_PAUSE)
        finishes_unharmed(job)


def test_a_blocked_reader_of_the_output_does_not_silence_the_agent():
    script = '(yes | head -c 1000000; touch written) & "$@" >/dev/null; wait'
    program = ("sh", "-c", script, "sh", HEALTHY, "steady")
    with Job(*program, flags=QUICK_HEARTBEAT, stdout=subprocess.PIPE) as job:
        job.events("started", 4)
        time.sleep(LONG_PAUSE)
        assert not (job.folder / "written").exists()
        job.open_gate("finish")
        assert job.launcher.stdout.read() == b"y\n" * 2_000_000
        assert job.finish().succeeded().stderr == ""


def test_ranks_end_when_their_agent_is_frozen():
    """Rank 0 has no room for its last words, since nobody empties its standard error."""
    script = 'if [ $RANK = 0 ]; then (until [ -e flood ]; do sleep .01; done; yes >&2) & fi; "$@"'
    with Job("sh", "-c", script, "sh", HEALTHY, "steady", flags=QUICK_HEARTBEAT) as job:
        pids = job.reported("running")
        agent = job.agent()
        os.kill(agent, signal.SIGSTOP)
        job.open_gate("flood")
        until(lambda: not set(pids.values()) & set(job.processes()))
        os.kill(agent, signal.SIGCONT)
        outcome = job.finish()
    assert outcome.status != 0
    assert f"process {pids[1]} ends: its agent has been silent for 1 s" in outcome.stderr


def test_the_first_ranks_outlive_the_start_of_many_more():
    outcome = run(FAULTY, "meet", ranks=200, flags=QUICK_HEARTBEAT).succeeded()
    assert outcome.by_rank("first") == dict.fromkeys(range(200))
