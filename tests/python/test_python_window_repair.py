"""Windows and counters in the protected loop."""

import functools
import hashlib

import numpy as np
import pytest
from python_jobs import on_ranks, refused, report, run

import standfast

STEPS = 24


def diffuse(world, named):
    """A ring of stretches, each with two cells on either side for its neighbours' edges."""
    left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
    cells, tickets = np.random.default_rng(world.rank).random(20), np.zeros(1, np.int64)
    landed, remote = standfast.Counter(), standfast.Counter()
    window, desk = world.window(cells, counter=landed), world.window(tickets)
    if named == "windows":
        job = standfast.protect(window=window, counter=landed, desk=desk)
    else:
        job = standfast.protect(cells=cells.reshape(2, 10), tickets=tickets)
    for step in job.steps(total=STEPS):
        with step:
            window.put(cells[2:4], left, offset=18, remote_counter=remote)
            window.put(cells[16:18], right, offset=0, remote_counter=remote)
            landed.wait(2 * step.index + 2)
            remote.wait(2 * step.index + 2)
            cells[2:18] = (cells[:16] + cells[2:18] + cells[4:]) / 3
            desk.fetch_add(step.index, 0)
            desk.accumulate(1, right)
    window.close()
    desk.close()
    counts = [landed.value, landed.errors, remote.value, remote.errors, int(tickets[0])]
    report("final", [hashlib.sha256(cells).hexdigest(), counts])


@functools.cache
def without_faults():
    final = run(diffuse, "windows", ranks=3).succeeded().by_rank("final")
    assert final[0][1] == [2 * STEPS, 0, 2 * STEPS, 0, 3 * sum(range(STEPS)) + STEPS]
    return final


@pytest.mark.parametrize(("transport", "named"), [("shm", "windows"), ("tcp", "arrays")])
def test_a_loop_with_puts_and_counters_ends_with_the_same_bits_after_kills(transport, named):
    kills = ["rank=1,step=3,at=send", "rank=0,step=9,at=recv", "rank=2,step=15,at=update"]
    outcome = run(
        diffuse,
        named,
        ranks=3,
        flags=["--transport", transport],
        inject=[f"kill:{each}" for each in kills],
    ).succeeded()
    assert len(outcome.events("fault")) == len(kills)
    assert outcome.by_rank("final") == without_faults()


class Holder:
    def __init__(self, array):
        self.array = array

    def state_dict(self):
        return {"array": self.array}

    def load_state_dict(self, state):
        self.array[:] = state["array"]


@on_ranks(ranks=2)
def test_a_windows_memory_is_never_taken_for_a_replica(world):
    array = np.full(4, world.rank)
    with world.window(array) as window:
        refused("standfast.Sharded", standfast.protect, holder=Holder(array))
        standfast.protect(holder=standfast.Sharded(Holder(array)))
    refused("the window is closed", standfast.protect, window=window)

    job = standfast.protect(part=array[::-2])
    with world.window(array):
        assert len(list(job.steps(total=2))) == 2
