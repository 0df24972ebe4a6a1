"""The reader's own program, for the manual's commands: a protected loop that is quick to start.

While the file that DOCS_HOLD names is there, it goes on past its last step. With DOCS_FORGET, its
learning rate decays, and is in no protected state.
"""

import argparse
import array
import os
import time

import standfast

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=60)
steps = parser.parse_known_args()[0].steps
hold = os.environ.get("DOCS_HOLD")

world = standfast.init()
weights, rate = array.array("d", [0]), 0.1
job = standfast.protect(weights=weights)
for step in job.steps(total=10**9 if hold else steps):
    with step:
        gradient = array.array("d", [weights[0] - world.rank])
        world.allreduce(gradient, op="average")
        weights[0] -= rate * gradient[0]
        if hold and step.index >= 1 and not os.path.exists(hold):
            job.stop()
    if step.committed and "DOCS_FORGET" in os.environ:
        rate *= 0.99
    if hold:
        if step.index == 1:
            print("looping")
        time.sleep(0.05)
