"""Starts a real job for a test to watch and disturb, and checks that it leaves nothing behind."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from python_jobs import Outcome

BUILD = Path(__file__).parents[2] / os.environ.get("STANDFAST_TEST_BUILD", "build")
COMMAND = BUILD / "bin" / "standfast"
HEALTHY, FAULTY, PROTECTED, TABLE, GROUPS, MESSAGES = (
    BUILD / "tests" / "jobs" / name
    for name in ("healthy", "faulty", "protected", "table", "groups", "messages")
)
# In the order of standfast::Collective.
KINDS = ["barrier", "broadcast", "allgather", "allreduce", "reduce", "fan_in", "fan_out", "gather"]
KINDS += ["scatter", "alltoall", "reduce_scatter"]
KINDS += ["allgatherv", "gatherv", "scatterv", "alltoallv", "reduce_scatterv"]
# Under ThreadSanitizer the largest jobs take over half a minute of processor time.
DEADLINE = 300 if "STANDFAST_TEST_BUILD" in os.environ else 60

# The transport with links between all ranks. `make test-fabric` sets the variable.
LINKS = "fabric" if os.environ.get("STANDFAST_TRANSPORT") == "fabric" else "tcp"

# Short, for tests that must outlast it, and still far longer than a loaded machine's pauses.
HEARTBEAT = 1
QUICK_HEARTBEAT = ("--heartbeat-timeout", HEARTBEAT)


def until(condition, explain=lambda: ""):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it never happened\n{explain()}"
        time.sleep(0.003)
    return value


def proc(pid, name):
    """A file of /proc/PID, or nothing if the process has gone."""
    try:
        return Path("/proc", str(pid), name).read_text(errors="replace")
    except OSError:
        return ""


def state_of(pid):
    """The letter that `ps` shows, or nothing."""
    return proc(pid, "stat").rpartition(") ")[2][:1]


def send(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


class Job:
    """`standfast run`, in a session and a folder of its own. `via` is a command that execs it."""

    def __init__(
        self, *program, ranks=4, flags=(), inject=(), env=None, via=(), folder=None, **streams
    ):
        self._temporary = tempfile.TemporaryDirectory()
        self._logs = Path(self._temporary.name)
        self._own = self._logs / "work"
        self._own.mkdir()
        self.folder = folder or self._own
        words = [*via, COMMAND, "run", "--events", self._logs / "events", *flags]
        words += ["-n", ranks] if ranks else []
        words += [word for fault in inject for word in ("--inject", fault)]
        (self._logs / "events").touch()
        with (self._logs / "out").open("w") as out, (self._logs / "err").open("w") as err:
            self.launcher = subprocess.Popen(
                [str(word) for word in (*words, *program)],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self._own), **(env or {})},
                start_new_session=True,
                **{"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **streams},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.launcher.kill()
        self.launcher.wait()
        while left := self.processes():
            for pid in left:
                send(pid, signal.SIGKILL)
        self._temporary.cleanup()

    def processes(self):
        """All that descend from the launcher, known by the variable that they inherit."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return [pid for pid in pids if f"TMPDIR={self._own}\0" in proc(pid, "environ")]

    def agent(self):
        def find():
            parent = f"\nPPid:\t{self.launcher.pid}\n"
            return [pid for pid in self.processes() if parent in proc(pid, "status")]

        return until(find)[0]

    def so_far(self):
        def whole_lines(name):
            text = (self._logs / name).read_bytes().decode(errors="replace")
            return text[: text.rfind("\n") + 1]

        events = [json.loads(line) for line in whole_lines("events").splitlines()]
        return Outcome(self.launcher.poll(), whole_lines("out"), whole_lines("err"), events)

    def until(self, condition):
        """Waits for `condition(outcome so far)`."""
        return until(lambda: condition(self.so_far()), lambda: self.so_far().stderr)

    def reported(self, topic, count=4):
        """Waits for so many reports. Returns their pids, by rank."""
        self.until(lambda seen: len(seen.reports(topic)) >= count)
        return {report["rank"]: report["pid"] for report in self.so_far().reports(topic)}

    def events(self, name, count=1):
        self.until(lambda seen: len(seen.events(name)) >= count)
        return self.so_far().events(name)

    def open_gate(self, name):
        (self.folder / name).touch()

    def finish(self):
        """Waits for the end. Only a launcher that was killed may go before the others."""
        until(lambda: self.launcher.poll() is not None, lambda: self.so_far().stderr)
        if self.launcher.returncode < 0:
            until(lambda: not self.processes())
        assert not self.processes()
        outcome = self.so_far()
        # Where ranks are meant to fail, no exit status would show a sanitizer's report.
        assert "Sanitizer:" not in outcome.stderr, outcome.stderr
        assert "runtime error:" not in outcome.stderr, outcome.stderr
        return outcome


def run(*program, **options):
    with Job(*program, **options) as job:
        return job.finish()


def passes(*program, ranks=4, warnings=False):
    """Runs a job in which every rank must reach its end."""
    outcome = run(*program, ranks=ranks).succeeded()
    assert len(outcome.by_rank("done")) == ranks
    assert warnings or outcome.stderr == ""
    return outcome


def one_error(outcome, topic, ranks):
    """The error that exactly these ranks reported, which must be the same on all of them."""
    errors = outcome.by_rank(topic)
    assert sorted(errors) == sorted(ranks), outcome.stderr
    first = errors[min(ranks)]
    assert first is not None
    assert all(error == first for error in errors.values()), errors
    return first


def all_but(*lost):
    return [rank for rank in range(4) if rank not in lost]


def name_of(outcome, rank):
    """How messages name the first holder of a rank."""
    (pid,) = (event["pid"] for event in outcome.events("started") if event["rank"] == rank)
    return f"rank {rank} (host {os.uname().nodename}, pid {pid})"
