"""A rank that another launcher starts: `launched_rank.py NAME=VALUE...`.

absent=R   rank R ends before `init`         late=R   rank R awaits the gate "come" before `init`
victim=R   rank R gets `signal` [SIGKILL]    hold=1   all await the gate "go" once they have joined
torch=1    join through torch.distributed    loop=N   run N protected steps
linger=R   rank R awaits "go" after the others have exited, and then tries a barrier
"""

import array
import json
import os
import signal
import sys
import time
from pathlib import Path

import standfast

ASKED = dict(word.split("=") for word in sys.argv[1:])
RANK_VARIABLES = ("RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
RANK = next(int(os.environ[name]) for name in RANK_VARIABLES if name in os.environ)


def report(topic, value=None):
    fields = {"rank": RANK, "pid": os.getpid(), "value": value}
    os.write(1, f"report {topic} {json.dumps(fields)}\n".encode())


def chosen(role):
    return str(RANK) in ASKED.get(role, "").split(",")


def await_gate(name):
    while not Path(name).exists():
        time.sleep(0.005)


def sum_with_torch():
    import torch
    import torch.distributed as dist

    dist.init_process_group("standfast")
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    report("torch", [dist.get_rank(), dist.get_world_size(), total.item()])
    dist.destroy_process_group()


def total_of(world, number):
    numbers = array.array("q", [number])
    world.allreduce(numbers)
    return numbers[0]


def train(world, steps):
    state = {"sum": 0}
    for step in standfast.protect(state=state).steps(total=steps):
        with step:
            if step.index == steps // 2 and "hold" in ASKED:
                report("halfway", os.uname().nodename)
                await_gate("go")
            state["sum"] += total_of(world, step.index * (RANK + 1))
    report("trained", state["sum"])


def meet(world, job_before_init):
    place = {name: int(os.environ[name]) for name in ("LOCAL_RANK", "LOCAL_WORLD_SIZE")}
    place |= {"rank": world.rank, "size": world.size, "host": os.uname().nodename}
    report("joined", place | {"job": [job_before_init, standfast.job_id()]})
    if "hold" in ASKED:
        await_gate("go")
    report("total", total_of(world, RANK + 1))
    world.barrier()
    if chosen("victim") and os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") == "0":
        os.kill(os.getpid(), signal.Signals[ASKED.get("signal", "SIGKILL")])
    world.barrier()
    report("done")
    if chosen("linger"):
        await_gate("go")
        world.barrier()


def main():
    if "victim" in ASKED:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The launcher must not outrun the report.
    report("started")
    if chosen("absent"):
        return 0
    if chosen("late"):
        await_gate("come")
    try:
        job = standfast.job_id()
        if "torch" in ASKED:
            sum_with_torch()
        elif "loop" in ASKED:
            train(standfast.init(), int(ASKED["loop"]))
        else:
            meet(standfast.init(), job)
    except standfast.Error as error:
        report("error", {"kind": type(error).__name__, "ranks": error.ranks, "text": str(error)})
        return int(ASKED.get("status", "0"))
    return 0


sys.exit(main())
