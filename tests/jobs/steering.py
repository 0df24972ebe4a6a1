"""Runs `standfast ctl` against a job that the test has started, and against no other."""

import contextlib
import itertools
import os
import subprocess
import uuid

from real_jobs import COMMAND, DEADLINE

# Enough for several requests, each of which may let some dozens pass on a loaded machine.
STEPS = 150
PACED = ("paced", f"steps={STEPS}")


def unique_name():
    return f"test-{uuid.uuid4().hex}"


def start_ctl(*words, via=(), env=None):
    return subprocess.Popen(
        [str(word) for word in (*via, COMMAND, "ctl", *words)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def answer_of(caller, status):
    """Its one line, which is on standard error unless the status is 0."""
    with caller:
        try:
            out, err = caller.communicate(timeout=DEADLINE)
        finally:
            caller.kill()
    assert caller.returncode == status, out + err
    line, other = (out, err) if status == 0 else (err, out)
    assert (line.count("\n"), other) == (1, "")
    assert status == 0 or line.startswith("standfast: ")
    return line.removeprefix("standfast: ").rstrip("\n")


def ctl(*words, status=0, **options):
    return answer_of(start_ctl(*words, **options), status)


class Helm:
    """Steers a paced job, whose steps it lets pass only while a request needs a boundary."""

    def __init__(self, job, name, via=(), steps=2):
        self._job, self._name, self._via = job, name, via
        self._gates = iter(range(STEPS))
        self.release(steps)
        job.until(lambda seen: any(report["value"] == steps for report in seen.reports("waiting")))

    def release(self, steps=STEPS):
        for step in itertools.islice(self._gates, steps):
            self._job.open_gate(f"go{step}")

    def __call__(self, *words, status=0):
        caller = start_ctl(*words, "--name", self._name, via=self._via)
        wait = 0.01
        while status == 0 and caller.poll() is None and wait < DEADLINE / 4:
            with contextlib.suppress(subprocess.TimeoutExpired):
                caller.wait(wait)
            self.release(1)
            wait *= 1.3
        return answer_of(caller, status)

    def finish(self):
        self.release()
        return self._job.finish()
