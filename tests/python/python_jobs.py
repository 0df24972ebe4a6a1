"""Runs Python scripts, or the body of a test, on the ranks of a real job."""

import dataclasses
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import standfast

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
LEAN = HERE / "lean"
COMMAND = Path(sys.executable).with_name("standfast")
DEADLINE = 180


@dataclasses.dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    all_events: list

    def events(self, name):
        return [event for event in self.all_events if event["event"] == name]

    def reports(self, topic):
        """What ranks passed to `report`, in the order of each process's own calls."""
        prefix = f"report {topic} "
        lines = self.stdout.splitlines()
        return [json.loads(line.removeprefix(prefix)) for line in lines if line.startswith(prefix)]

    def by_rank(self, topic):
        return {report["rank"]: report["value"] for report in self.reports(topic)}

    def succeeded(self):
        assert self.status == 0, f"status {self.status}\n{self.stderr}"
        return self


def report(topic, value=None):
    """On a rank: tells the test something."""
    fields = {"rank": standfast.init().rank, "pid": os.getpid(), "value": value}
    os.write(1, f"report {topic} {json.dumps(fields)}\n".encode())


def await_spares(count):
    """On a rank: waits for the job's spares, since a rank lost before that gets a new process."""
    deadline = time.monotonic() + DEADLINE
    while Path(os.environ["TEST_EVENTS"]).read_text().count('"spare_ready"') < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def die_inside(step, index, rank):
    """In `with step:`, on all ranks: kills the rank's first holder once all are in that block.

    A fault that `--inject` makes before a step may be repaired before any survivor begins it.
    """
    world = standfast.init()
    world.barrier()
    if (step.index, world.rank) == (index, rank) and not standfast.replaced():
        os.kill(os.getpid(), signal.SIGKILL)


def hide_torch(folder):
    """From the processes that have the folder on their PYTHONPATH."""
    Path(folder, "torch.py").write_text("raise ModuleNotFoundError('torch', name='torch')")


# What the module of a test imports.
_PRELOAD = """import sys
if "standfast._spares" in sys.orig_argv:
    import numpy, pytest
"""


def launch(*program, ranks=4, flags=(), inject=(), torch=False, lean=True, fork=False, cwd=None):
    """Without `torch`, the job runs as if PyTorch were not installed, so spares start quickly.

    With it, `lean` applies lean/sitecustomize.py. With `fork`, all ranks share their large imports.
    """
    with tempfile.TemporaryDirectory() as folder:
        if not torch:
            hide_torch(folder)
        if fork and not torch:
            Path(folder, "sitecustomize.py").write_text(_PRELOAD)
        log = Path(folder, "events.jsonl")
        command = [COMMAND, "run", "-n", ranks, "--events", log, *flags]
        command += ["--fork-ranks"] if fork else []
        for fault in inject:
            command += ["--inject", fault]
        folders = [folder, HERE, torch and lean and LEAN, os.environ.get("PYTHONPATH")]
        path = os.pathsep.join(str(each) for each in folders if each)
        done = subprocess.run(
            [str(word) for word in (*command, *program)],
            env={**os.environ, "PYTHONPATH": path, "TEST_EVENTS": str(log)},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=False,
        )
        events = [json.loads(line) for line in log.read_text().splitlines()]
    return Outcome(done.returncode, done.stdout, done.stderr, events)


def run(function, *arguments, **options):
    """Calls `function(world, *arguments)` on every rank. It must be global in its module."""
    words = (function.__module__, function.__name__, json.dumps(arguments))
    return launch(__file__, *words, **{"fork": True, **options})


def on_ranks(**options):
    """Makes a test of `function(world)`, which has to return on every rank."""

    def decorate(function):
        def test():
            outcome = run(function, **options).succeeded()
            assert len(outcome.by_rank("returned")) == options.get("ranks", 4)

        test.body = function
        return test

    return decorate


def _run_checks(world, module):
    for name, check in vars(importlib.import_module(module)).items():
        if name.startswith("check_") and check.__module__ == module:
            check(world)
            world.barrier()
            report("checked", name)


def check_on_ranks(module, transport, ranks):
    """Calls each `check_*(world)` of the module in one job, since starting one takes a while."""
    outcome = run(_run_checks, module, ranks=ranks, flags=["--transport", transport]).succeeded()
    assert outcome.reports("checked") and len(outcome.by_rank("returned")) == ranks


def raised(call, *arguments, **keywords):
    """The standfast.Error that the call must raise."""
    try:
        call(*arguments, **keywords)
    except standfast.Error as error:
        return error
    raise AssertionError("the call did not raise")


def refused(phrase, call, /, *arguments, **keywords):
    error = raised(call, *arguments, **keywords)
    assert type(error) is standfast.InvalidArgument and phrase in str(error), repr(error)


def assert_same_everywhere(world, error, kind, ranks, *phrases):
    assert type(error) is kind, repr(error)
    assert error.ranks == ranks, (error.ranks, error)
    for phrase in phrases:
        assert phrase in str(error), (phrase, error)
    mine = str(error).encode().ljust(2000)
    gathered = bytearray(len(mine) * world.size)
    world.allgather(mine, gathered)
    assert gathered == mine * world.size


def table():
    """On a rank: lets it wait for another without a collective."""
    return standfast._process.membership().table


def interrupt_when_waiting(wait):
    """The thread that sends the signal can run only once the wait has released the GIL."""
    calling = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(1000)
    threading.Thread(target=lambda: calling.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
    try:
        calling.set()
        wait()
    except KeyboardInterrupt:
        table().set("interrupted", b"")
    else:
        raise AssertionError("the wait was not interrupted")


def _be_a_rank(module, name, arguments):
    function = getattr(importlib.import_module(module), name)
    getattr(function, "body", function)(standfast.init(), *json.loads(arguments))
    report("returned")


if __name__ == "__main__":
    _be_a_rank(*sys.argv[1:])
