"""How `standfast ctl` finds a job, and what an agent does with those who call it."""

import contextlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import Cluster
from networks import Network, needs_root
from real_jobs import DEADLINE, PROTECTED, Job, run, send, state_of, until
from steering import PACED, Helm, answer_of, ctl, start_ctl, unique_name

CALLERS = 32
NOBODY = 65534


def lines_of(name):
    """One for each of the job's agents, and one for each of their callers."""
    lines = Path("/proc/net/unix").read_text(errors="replace").splitlines()
    return [line for line in lines if line.endswith(f"/{name}")]


def sockets_of(name):
    return {"\0" + line.partition(" @")[2] for line in lines_of(name)}


def connect(name):
    (address,) = until(lambda: sockets_of(name))
    caller = socket.socket(socket.AF_UNIX)
    caller.connect(address)
    caller.settimeout(DEADLINE)
    return caller


def hear_out(caller):
    heard = b""
    with caller, contextlib.suppress(ConnectionResetError):
        while part := caller.recv(4096):
            heard += part
    return heard


@contextlib.contextmanager
def waiting_job(*flags, program=PROTECTED, **options):
    """It stays in its first step."""
    with Job(program, *PACED, ranks=2, flags=flags, **options) as job:
        job.reported("waiting", 1)
        yield job


def await_earlier_callers(name):
    """An agent serves them in turn."""
    assert "no rank 99" in ctl("migrate", "--rank", 99, "--name", name, status=1)


def id_of(job):
    return job.so_far().reports("original")[0]["value"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "ctl needs one of pause, continue, dump, migrate, drain, shrink, grow, exit"),
        (["resume"], "grow, exit, not 'resume'"),
        (["pause", "exit"], "not expected: exit"),
        (["pause", "--rank", 1], "--rank goes with migrate or shrink, not with pause"),
        (["exit", "--host", "a"], "--host goes with migrate or drain, not with exit"),
        (["migrate", "--rank", 1, "--host", "a"], "--rank and --host rule each other out"),
        (["migrate", "--rank", "one"], "--rank takes a whole number from 0 to 511, not 'one'"),
        (["migrate", "--rank", ","], "--rank names no rank"),
        (["migrate", "--rank", ""], "--rank: it is empty"),
        (["drain", "--host", "a" * 65], "--host has at most 64 bytes"),
        (["shrink"], "shrink needs --rank"),
        (["pause", "--timeout", "soon"], "--timeout: "),
        (["pause"], "you have no running job named 'test-"),
    ],
)
def test_misuse(words, complaint):
    assert complaint in ctl("--name", unique_name(), *words, status=2)


@pytest.mark.parametrize("name", ["n" * 61, "two\nlines"])
def test_a_name_that_cannot_be_used_is_refused(name):
    outcome = run(PROTECTED, flags=["--name", name])
    assert outcome.status == 2
    assert outcome.stderr == "standfast: --name has at most 60 bytes, and no control characters\n"


def test_a_name_of_the_greatest_length_with_odd_characters_may_come_from_the_variable():
    name = f"a/b @\u00e9 {unique_name()}".ljust(59, "x")
    assert len(name.encode()) == 60
    with waiting_job(env={"STANDFAST_NAME": name}) as job:
        assert "no running job" in ctl("exit", "--name", name[:-1], status=2)
        ctl("exit", env={"STANDFAST_NAME": name})
        job.open_gate("go0")
        job.finish()
        assert not sockets_of(name)


@needs_root
def test_the_only_job_needs_no_name_and_goes_by_its_program(tmp_path):
    long = shutil.copy(PROTECTED, tmp_path / ("x" * 59 + "\u00e9"))
    with Network(1, families=()) as network:
        via = ["ip", "netns", "exec", network.names[0]]
        assert ctl("exit", via=via, status=2) == "you have no running job on this machine"
        with waiting_job(via=via) as first, waiting_job(via=via, program=long) as second:
            assert ctl("exit", via=via, status=2) == (
                "you have 2 jobs on this machine; give --name a name or an id: "
                f"'protected' (id {id_of(first)}, agent {first.agent()}), "
                f"'{'x' * 59}' (id {id_of(second)}, agent {second.agent()})"
            )
            missing = ctl("exit", "--name", "other", via=via, status=2)
            assert missing.endswith(f"'other' on this machine, only 'protected', '{'x' * 59}'")
            for job, words in ((first, ["--name", "protected"]), (second, [])):
                assert job.launcher.poll() is None
                ctl("exit", *words, via=via)
                job.open_gate("go0")
                job.finish()


def test_jobs_of_one_name_are_told_apart_by_their_ids_even_if_one_is_stopped():
    name = unique_name()
    with waiting_job("--name", name) as first, waiting_job("--name", name) as second:
        send(first.agent(), signal.SIGSTOP)
        complaint = ctl("exit", "--name", name, status=2)
        send(first.agent(), signal.SIGCONT)
        assert complaint.startswith("you have 2 jobs of that name on this machine; give --name an")
        assert id_of(first) in complaint
        ctl("exit", "--name", id_of(second))
        second.open_gate("go0")
        second.finish()
        assert Helm(first, name).finish().status == 0


def test_this_host_must_be_named_if_the_job_has_several_agents_here():
    name = unique_name()
    with Cluster(PROTECTED, *PACED, flags=["--name", name]) as cluster:
        cluster.assembled()
        low, high = sorted(host.agent() for host in cluster.hosts)
        for verb in ("drain", "migrate"):
            assert ctl(verb, "--name", name, status=2).endswith(f"--host one of {low}, {high}")


def test_a_request_outlasts_its_caller_and_a_stopped_agent():
    name = unique_name()
    with waiting_job("--name", name, "--heartbeat-timeout", "1m") as job:
        agent = job.agent()
        send(agent, signal.SIGSTOP)
        until(lambda: state_of(agent) == "T")
        assert ctl("pause", "--name", name, "--timeout", "50ms", status=1) == (
            "pause failed: no answer came within 50 ms, since the agent is stopped; "
            "the request stands"
        )
        send(agent, signal.SIGCONT)
        await_earlier_callers(name)
        Helm(job, name, steps=0).release()
        job.events("paused")


@pytest.mark.parametrize(
    ("number", "complaint"),
    [
        (signal.SIGKILL, "the agent ended without an answer"),
        (signal.SIGINT, "pause failed: it was ended by SIGINT"),
    ],
)
def test_a_caller_learns_that_the_job_has_ended_first(number, complaint):
    name = unique_name()
    with waiting_job("--name", name) as job:
        caller = start_ctl("pause", "--name", name)
        until(lambda: len(lines_of(name)) > 1 and state_of(caller.pid) == "S")
        await_earlier_callers(name)
        send(job.agent(), number)
        assert complaint in answer_of(caller, 1)


def test_bad_callers_hold_nothing_up():
    name = unique_name()
    with waiting_job("--name", name) as job:
        for garbage in (b"", b"pause", b"\x92\x00\x92\x00\x94\x00\x00\x90\xa0"):  # Protocol 0.
            caller = connect(name)
            caller.sendall(struct.pack("=I", len(garbage)) + garbage)
            assert b"the agent does not understand the request" in hear_out(caller)
        caller = connect(name)
        caller.sendall(b"pause\n")  # As a length, it is vast.
        assert hear_out(caller) == b""

        with contextlib.ExitStack() as stack:
            silent = [stack.enter_context(connect(name)) for _ in range(CALLERS + 3)]
            silent[-1].sendall(b"\x09\x00")
            for caller in silent[:3]:
                assert b"the agent has 32 callers already" in hear_out(caller)
            helm = Helm(job, name)
            helm("pause")
            helm("continue")
            assert helm.finish().succeeded().stderr.count("warning") == 0


def test_a_caller_too_many_is_refused_and_the_others_are_answered():
    name = unique_name()
    with waiting_job("--name", name) as job:
        callers = [start_ctl("pause", "--name", name) for _ in range(CALLERS + 1)]
        (refused,) = until(lambda: [caller for caller in callers if caller.poll() is not None])
        assert answer_of(refused, 1) == "pause failed: the agent has 32 callers already"
        Helm(job, name, steps=0).release()
        (answer,) = {answer_of(caller, 0) for caller in callers if caller is not refused}
        assert answer.startswith("paused before step")


def as_nobody(code, *arguments):
    become = f"import os, socket, sys; os.setuid({NOBODY}); s = socket.socket(socket.AF_UNIX)"
    return subprocess.Popen(
        [sys.executable, "-c", f"{become}; {code}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user takes root")
def test_another_user_is_neither_heard_nor_spoken_to():
    name = unique_name()
    with waiting_job("--name", name):
        (address,) = sockets_of(name)
        code = "s.connect('\\0' + sys.argv[1]); s.settimeout(5); print(s.recv(99))"
        assert as_nobody(code, address[1:]).communicate(timeout=DEADLINE)[0] == b"b''\n"
    until(lambda: not sockets_of(name))
    code = "s.bind('\\0' + sys.argv[1]); s.listen(); os.write(1, b'\\n'); "
    code += "s.settimeout(60); print(s.accept()[0].recv(99))"
    with as_nobody(code, address[1:]) as impostor:
        assert os.read(impostor.stdout.fileno(), 1) == b"\n"
        assert "you have no running job named" in ctl("exit", "--name", name, status=2)
        assert impostor.communicate(timeout=DEADLINE)[0] == b"b''\n"
