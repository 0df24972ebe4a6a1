"""Real kills at random moments in a stream of all collectives. `make test-kills` runs many more."""

import os
import random
import signal
import time

import pytest
from real_jobs import FAULTY, LINKS, Job, all_but, one_error, send

KILLS = int(os.environ.get("STANDFAST_TEST_KILLS", "40"))


@pytest.mark.parametrize("transport", ["shm", LINKS])
@pytest.mark.parametrize("seed", range(KILLS))
def test_survivors_agree_on_the_first_collective_that_failed(seed, transport):
    chance = random.Random(seed)
    victims = chance.sample(range(4), chance.choice([1, 1, 2]))
    with Job(FAULTY, "stream", f"seed={seed}", flags=["--transport", transport]) as job:
        pids = job.reported("running")
        time.sleep(chance.uniform(0, 0.02))
        for victim in victims:
            send(pids[victim], signal.SIGKILL)
        outcome = job.finish()
    # A second victim may live to report the first one's death.
    reporters = {*outcome.by_rank("first"), *all_but(*victims)}
    error = one_error(outcome, "first", reporters)
    assert error["kind"] == "peer_failed"
    assert error["ranks"] and set(error["ranks"]) <= set(victims)
    assert "requirement failed" not in outcome.stderr
    assert {event["rank"] for event in outcome.events("fault")} <= set(victims)
