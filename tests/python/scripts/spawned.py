"""Starts its own ranks: `spawned.py START_METHOD INIT_METHOD [VICTIM]`."""

import os
import signal
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from python_jobs import raised, report

import standfast

RANKS = 3


def work(rank, init_method, victim):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(RANKS))
    dist.init_process_group("standfast", init_method, rank=rank, world_size=RANKS)
    total = torch.tensor([rank + 1.0])
    dist.all_reduce(total)
    report("total", [total.item(), standfast.job_id()])
    dist.barrier()
    if rank == victim:
        os.kill(os.getpid(), signal.SIGKILL)
    if victim is not None:
        error = raised(dist.barrier)
        report("error", [type(error).__name__, error.ranks])
    dist.destroy_process_group()


if __name__ == "__main__":
    start_method, init_method, *victim = sys.argv[1:]
    arguments = init_method, int(victim[0]) if victim else None
    ranks = mp.start_processes(work, arguments, RANKS, join=not victim, start_method=start_method)
    for process in ranks.processes if victim else ():
        process.join()
