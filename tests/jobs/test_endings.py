"""However a job ends it leaves nothing behind, and nothing from outside disturbs it."""

import fcntl
import os
import pty
import random
import re
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from real_jobs import HEALTHY, PROTECTED, Job, proc, run, state_of, until

ENDINGS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]

# Each rank has a child in a session of its own, and a grandchild there that is an orphan already.
WITH_DAEMONS = ("sh", "-c", 'setsid sh -c "(sleep 999 &); sleep 999" & exec "$@"', "sh")


def socket_of(pid):
    return re.search("STANDFAST_AGENT=([^\0]+)", proc(pid, "environ"))[1]


def status_after(number):
    return -number if number == signal.SIGKILL else 128 + number


def test_a_job_that_succeeds_leaves_no_process():
    run(*WITH_DAEMONS, PROTECTED).succeeded()


@pytest.mark.parametrize("number", ENDINGS)
@pytest.mark.parametrize("target", ["launcher", "agent"])
def test_a_signal_leaves_no_process_file_or_socket(target, number):
    with Job(*WITH_DAEMONS, HEALTHY, "steady") as job:
        name = socket_of(job.reported("running")[0])
        os.kill(job.launcher.pid if target == "launcher" else job.agent(), number)
        outcome = job.finish()
        assert list(job.folder.iterdir()) == []
    until(lambda: name not in Path("/proc/net/unix").read_text())
    assert outcome.status == (status_after(number) if target == "launcher" else 128 + number)
    assert outcome.events("fault") == []
    assert len(outcome.stderr.splitlines()) == 1, outcome.stderr


@pytest.mark.parametrize("seed", range(24))
def test_a_signal_at_any_moment_of_the_start_or_of_a_repair(seed):
    chance = random.Random(seed)
    number = ENDINGS[seed % 4]
    faults = [f"kill:rank={step % 4},step={step}" for step in range(1, 90, 3)]
    wrapper = chance.choice([WITH_DAEMONS, ()])
    with Job(*wrapper, PROTECTED, "steps=1000000000", inject=faults) as job:
        if seed >= 12:
            job.events("fault")
        time.sleep(chance.uniform(0, 0.02))
        job.launcher.send_signal(number)
        assert job.finish().status in (-number, 128 + number)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_job_whose_agent_is_frozen(number):
    with Job(*WITH_DAEMONS, HEALTHY, "steady") as job:
        job.reported("running")
        agent = job.agent()
        os.kill(agent, signal.SIGSTOP)
        until(lambda: state_of(agent) == "T")
        job.launcher.send_signal(number)
        assert job.finish().status == status_after(number)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_job_whose_output_nobody_reads(number):
    with Job("yes", stdout=subprocess.PIPE) as job:
        pipe = job.launcher.stdout
        until(lambda: struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0] > 0)
        for event in job.events("started", 4):
            until(lambda pid=event["pid"]: state_of(pid) == "S" and "yes" in proc(pid, "comm"))
        job.launcher.send_signal(number)
        assert job.finish().status == status_after(number)


def test_ranks_get_the_signal_and_are_killed_if_they_stay():
    script = 'trap "echo got it" TERM; echo ready; while :; do sleep 999 & wait; done'
    with Job("sh", "-c", script, ranks=2) as job:
        job.until(lambda seen: seen.stdout.count("ready") == 2)
        job.launcher.terminate()
        outcome = job.finish()
    assert (outcome.status, outcome.stdout.count("got it")) == (143, 2)


def test_a_second_ctrl_c_is_not_made_up():
    """The terminal signals the ranks itself, and one more would interrupt their cleaning up."""
    script = """if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGCONT])
        print("ready")
        signal.sigwait([signal.SIGINT])
        print("interrupted")
        signal.sigwait([signal.SIGCONT])  # The last that the agent sends.
        print("pending", len(signal.sigpending()))
    """
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with Job(sys.executable, "-c", script, ranks=1, **options) as job:
        job.until(lambda seen: "ready" in seen.stdout)
        os.write(keyboard, b"\x03")
        outcome = job.finish()
    os.close(keyboard)
    os.close(terminal)
    assert (outcome.status, outcome.stdout) == (130, "ready\ninterrupted\npending 0\n")


def test_under_nohup_a_hangup_is_ignored():
    with Job(HEALTHY, "steady", via=["nohup"]) as job:
        job.reported("running")
        os.killpg(job.launcher.pid, signal.SIGHUP)
        job.open_gate("finish")
        job.finish().succeeded()


def test_two_jobs_at_once_do_not_meet():
    with Job(HEALTHY, "steady") as first, Job(HEALTHY, "steady", ranks=3) as second:
        first.reported("running")
        second.reported("running", 3)
        second.launcher.kill()
        second.finish()
        first.open_gate("finish")
        first.finish().succeeded()


def test_the_job_does_not_notice_stray_clients():
    def framed(body):
        return struct.pack("I", len(body)) + body

    junk = [b"", b"\x01", b"\xff" * 64, framed(b""), framed(b"junk"), framed(bytes(999))[:500]]
    with Job(HEALTHY, "steady") as job:
        name = socket_of(job.reported("running")[0])
        clients = [socket.socket(socket.AF_UNIX) for _ in junk]
        for client, message in zip(clients, junk, strict=True):
            client.connect("\0" + name)
            client.sendall(message)
        env = {"STANDFAST_AGENT": name, "STANDFAST_HEARTBEAT_TIMEOUT": "1m"}
        for worker, reason in (("1", "its rank was taken"), ("99", "the agent did not start it")):
            stranger = subprocess.run(
                [HEALTHY, "steady"],
                env={**env, "STANDFAST_WORKER": worker},
                cwd=job.folder,
                capture_output=True,
                text=True,
                check=False,
            )
            assert reason in stranger.stderr
        job.open_gate("finish")
        assert job.finish().succeeded().stderr == ""
    for client in clients:
        client.close()


def test_shared_memory_has_no_name_so_the_size_of_dev_shm_does_not_matter():
    with Job(HEALTHY, "steady") as job:
        maps = proc(job.reported("running")[0], "maps").splitlines()
    shared = [line.split()[5] for line in maps if line.split()[1] == "rw-s"]
    assert shared
    assert all(name.startswith("/memfd:") for name in shared)


def test_shared_memory_that_cannot_be_had_is_one_line():
    outcome = run(HEALTHY, "sizes", via=["prlimit", "--fsize=1000000"])
    assert outcome.status == 2
    assert re.fullmatch(
        r"standfast: cannot reserve \d+ bytes of shared memory: .*\n", outcome.stderr
    )


@pytest.mark.parametrize("limit", [f"--as={40 << 20}", "--nofile=20", "--nofile=30"])
def test_an_agent_that_runs_short_says_so_and_ends_the_job(limit):
    outcome = run(HEALTHY, "sizes", via=["prlimit", f"--stack={8 << 20}", "--core=0", limit])
    assert outcome.status != 0
    assert re.match("standfast: the (job|agent) failed: ", outcome.stderr.splitlines()[-1])
    assert re.search("cannot (start a thread|open any more)|Too many open files", outcome.stderr)
