"""A shell in a folder of its own, whose jobs meet no other test's and do not outlive it."""

import os
import signal
import subprocess
import sys
import uuid

from python_jobs import DEADLINE
from real_jobs import COMMAND, proc, send, until


class Command:
    """A line that is running, with both of its streams in one file."""

    def __init__(self, line, log, folder, variables):
        self._line, self._log = line, log
        with log.open("w") as output:
            self._process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", line],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text()

    def await_output(self, text):
        until(lambda: text in self.output() or self._process.poll() is not None, self.output)
        assert text in self.output(), f"{self._line}\n{self.output()}"

    def finish(self, status=0):
        try:
            self._process.wait(DEADLINE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"it did not end: {self._line}\n{self.output()}") from None
        assert self._process.returncode == status, f"{self._line}\n{self.output()}"
        return self.output()


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        self.name = f"docs-{uuid.uuid4().hex}"
        self.variables = os.environ | {
            "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
            "STANDFAST_PYTHON": sys.executable,
            "STANDFAST_NAME": self.name,
            **dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "TMPDIR"], str(folder)),
        }
        self._commands = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while left := self._processes():
            for pid in left:
                send(pid, signal.SIGKILL)

    def _processes(self):
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return [pid for pid in pids if f"STANDFAST_NAME={self.name}\0" in proc(pid, "environ")]

    def start(self, line, **variables):
        log = self.folder / f"output-{len(self._commands)}"
        self._commands.append(Command(line, log, self.folder, self.variables | variables))
        return self._commands[-1]

    def run(self, line, status=0, **variables):
        return self.start(line, **variables).finish(status)
