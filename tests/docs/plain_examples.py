"""The harnesses of the manual's Python without PyTorch: `plain_examples.py NAME` is a rank.

A job has one protected loop, so each harness is a job of its own.
"""

import asyncio
import sys

import numpy as np
from python_examples import example

import standfast

JOBS = {}


def job_of(ranks, *faults):
    def register(harness):
        JOBS[harness.__name__] = ranks, faults
        return harness

    return register


@job_of(4)
def outside_a_loop():
    first = example("python.md", "np.full(4, world.rank")
    assert first.x.tolist() == [0 + 1 + 2 + 3] * 4
    world = first.world

    port = example("store.md", "standfast.store()", standfast=standfast, np=np).port
    assert port == 4000 and type(port) is np.uint16

    halo = example("python-windows.md", "lies between").halo
    assert halo.tolist() == [(world.rank - 1) % 4, (world.rank + 1) % 4]
    trigger(world)
    event_loop(world)


def trigger(world):
    halo, total, landed = np.zeros(2), np.zeros(2), standfast.Counter()
    with world.window(halo, counter=landed) as window:
        example(
            "python-windows.md", "world.when", world=world, landed=landed, halo=halo, total=total
        )
        for offset in range(2):
            window.put(offset + 1, (world.rank + 1) % world.size, offset=offset)
    assert total.tolist() == [world.size, 2 * world.size]


def event_loop(world):
    cells, landed = np.zeros(2), standfast.Counter()
    with world.window(cells, counter=landed) as window:
        serve = example("python-windows.md", "async def serve", world=world).serve
        window.put(1, (world.rank + 1) % world.size, offset=0, immediate=7)
        window.put(2, (world.rank + 1) % world.size, offset=1)
        asyncio.run(serve(window, landed))
    assert cells.tolist() == [world.size, 2 * world.size]


@job_of(2, "kill:rank=1,step=4,at=collective")
def protected_loop():
    world = standfast.init()
    loop = example(
        "python.md",
        "gradient = compute",
        np=np,
        standfast=standfast,
        world=world,
        batches=[[world.rank, 1], [world.rank, 3]],
        compute=lambda weights, batch: weights - sum(batch),
    )
    expected = 0
    for target in [1.5, 3.5] * 3:
        expected -= 0.1 * (expected - target)
    assert np.allclose(loop.weights, expected) and loop.state == {"samples": 12}


@job_of(4, "kill:rank=1,step=13")
def replicas():
    rank = standfast.init().rank
    first = {"dense": 0.0, "experts": 100.0 * (rank // 2), "subdomain": 100.0 * rank}
    arrays = {name: np.full(3, value) for name, value in first.items()}
    job = example("python.md", "standfast.Sharded", standfast=standfast, **arrays).job
    for step in job.steps(total=20):
        with step:
            for array in arrays.values():
                array[:] += 1
    assert all(arrays[name].tolist() == [value + 20] * 3 for name, value in first.items())


@job_of(2)
def between_steps():
    world, state, losses = standfast.init(), {"best": np.inf}, [3.0, 2.0, 2.1, 2.5, 1.0]
    job = standfast.protect(state=state)
    names = {"np": np, "world": world, "job": job, "state": state, "my_samples": iter(losses)}
    example("python.md", "def evaluate", loss_on=next, **names)
    for step, _ in job.steps(range(2), epochs=len(losses)):
        with step:
            pass
    assert (state["best"], step.epoch) == (2.0, 3)


@job_of(2, "kill:rank=0,step=500")
def window_in_a_loop():
    """A wave moves one cell to the right in each step, round a ring of 2 * 3 cells."""
    world, landed = standfast.init(), standfast.Counter()
    cells = np.array([0.0, *range(3 * world.rank, 3 * world.rank + 3), 0.0])

    def advance(cells):
        cells[1:-1] = cells[:-2].copy()

    example(
        "python-windows.md",
        "window=window",
        standfast=standfast,
        window=world.window(cells, counter=landed),
        landed=landed,
        cells=cells,
        right=1 - world.rank,
        advance=advance,
    )
    assert cells[1:-1].tolist() == [(3 * world.rank + cell - 1000) % 6 for cell in range(3)]


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("passed")
