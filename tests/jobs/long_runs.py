"""A paced job with steps to spare, for tests of what can only happen at a step boundary."""

import functools
import time

from clusters import Cluster
from real_jobs import DEADLINE, QUICK_HEARTBEAT, run
from replica_jobs import REPLICAS

STEPS = 80
RESUMABLE = 75


def program(*words):
    return (REPLICAS, "paced", f"steps={STEPS}", "phases=0", *words)


def on_hosts(*words, hosts=(1, 2, 1), flags=(), **options):
    return Cluster(*program(*words), hosts=hosts, flags=[*QUICK_HEARTBEAT, *flags], **options)


@functools.cache
def uninterrupted(*words):
    return run(REPLICAS, f"steps={STEPS}", *words).succeeded().by_rank("bits")


class Pace:
    """Begins once all hosts are there, and the job waits in step 3."""

    def __init__(self, job):
        self._job, self._released = job, 0
        if isinstance(job, Cluster):
            job.assembled()
        self._release(3)
        job.until(lambda seen: any(report["value"] == 3 for report in seen.reports("waiting")))

    def _release(self, steps):
        for step in range(self._released, steps):
            self._job.open_gate(f"go{step}")
        self._released = steps

    def until(self, event, count=1):
        """Lets steps pass, ever more slowly, so that half of them outlast the deadline."""
        wait, due = DEADLINE / 1.25 ** (STEPS / 2), 0

        def has_come(seen):
            nonlocal wait, due
            if len(seen.events(event)) >= count:
                return seen.events(event)[count - 1]
            if time.monotonic() >= due:
                self._release(self._released + 1)
                wait *= 1.25
                due = time.monotonic() + wait
            return None

        return self._job.until(has_come)

    def finish(self):
        self._release(STEPS)
        return self._job.finish()


def committed(outcome):
    """By rank, its steps in ascending order, each as often as it was committed."""
    steps = {}
    for report in outcome.reports("committed"):
        steps.setdefault(report["rank"], []).append(report["value"])
    return {rank: sorted(each) for rank, each in steps.items()}


def check_resumes(outcome, folder, *words, exact=True):
    """The job was dumped at its last committed step, and a rerun ends as if nothing had been.

    Unless it is `exact`, that step's snapshot may not have reached the buddy.
    """
    assert outcome.status == RESUMABLE, outcome.stderr
    assert f"run it again with --checkpoint-dir '{folder}'" in outcome.stderr
    (dump,) = outcome.events("dumped")
    last = max(report["value"] for report in outcome.reports("committed"))
    assert dump["step"] in ([last + 1] if exact else [last, last + 1])
    assert [path.name for path in folder.glob(f"view-*-step-{dump['step']:09}")]
    rerun = run(REPLICAS, f"steps={STEPS}", *words, flags=["--checkpoint-dir", folder]).succeeded()
    assert committed(rerun) == {rank: list(range(dump["step"], STEPS)) for rank in range(4)}
    assert rerun.by_rank("bits") == uninterrupted(*words)
