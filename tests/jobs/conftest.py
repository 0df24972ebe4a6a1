import signal

import pytest
from real_jobs import FAULTY, Job

# A shell ignores SIGINT in what it runs in the background, and nohup ignores SIGHUP. A job would
# inherit that, and miss the signals that the tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def waiting_job(request):
    """Ranks that wait for each other from the first test on, so that 30 s pass at no cost."""
    if not any("long_wait" in item.fixturenames for item in request.session.items):
        yield None
        return
    with Job(FAULTY, "scattered", flags=["--timeout", "24h"]) as job:
        job.reported("placed")
        job.open_gate("start")
        yield job


@pytest.fixture
def long_wait(waiting_job):
    return waiting_job
