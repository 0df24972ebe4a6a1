"""Runs `standfast status` and `why` against a job that the test has started."""

import json
import subprocess
import sys

from clusters import Cluster
from python_jobs import HERE, SCRIPTS
from real_jobs import COMMAND, DEADLINE, Job, until
from steering import unique_name


def ask(verb, name, *flags, via=()):
    words = [*via, COMMAND, verb, "--name", name, *flags]
    return subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE, check=False)


class Watched:
    """A mode of stuck.py on 4 ranks: on one host, or with `hosts` on several."""

    def __init__(self, *words, flags=(), gated=False, **options):
        """Ranks that are `gated` join only once the gate "join" is open."""
        self._gated = gated
        self.name = unique_name()
        # Without spares, which would import PyTorch.
        flags = ["--name", self.name, "--spares", 0, *flags]
        env = {"STANDFAST_PYTHON": sys.executable, "PYTHONPATH": str(HERE)}
        env |= {"TEST_GATED": "1"} if gated else {}
        start = Cluster if "hosts" in options else Job
        self.job = start(SCRIPTS / "stuck.py", *words, flags=flags, env=env, **options)

    def __enter__(self):
        try:
            self.pids = {} if self._gated else self.job.reported("began")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.job.__exit__()

    def text(self, verb, *flags):
        done = ask(verb, self.name, *flags)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, verb="status"):
        return json.loads(self.text(verb, "--json"))

    def until(self, condition):
        """Returns the first status for which it holds."""
        return until(lambda: condition(seen := self.json()) and seen, lambda: self.text("status"))

    def why(self, *flags):
        """On a busy machine a rank may be too slow with its stack."""
        return until(lambda: "gave no stack" not in (text := self.text("why", *flags)) and text)

    def until_waiting(self, *ranks):
        def are_waiting(seen):
            return sorted(rank for wait in seen["waits"] for rank in wait["ranks"]) == list(ranks)

        return self.until(are_waiting)

    def finish(self):
        self.job.open_gate("go")
        return self.job.finish().succeeded()
