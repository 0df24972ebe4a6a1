"""Times `dist.all_reduce` and a DDP step, and writes times.json and the final weights in FOLDER.

    torch_job.py BACKEND FOLDER

The backend's name goes to `init_process_group`, and nothing else depends on it.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

import torch
import torch.distributed as dist
from tables import size_name
from workload import Trainer, backward, make_loader

SIZES = (8, 64 << 10, 1 << 20, 16 << 20)
TYPES = {"float32": torch.float32, "bf16": torch.bfloat16}
WARM_UP = 3
TURNS = 15
BATCH = 4
STEPS = 30


def slowest_median(seconds: list[float]) -> float:
    """In microseconds, of each turn's slowest rank."""
    times = torch.tensor(seconds[WARM_UP:], dtype=torch.float64)
    dist.all_reduce(times, dist.ReduceOp.MAX)
    return float(median(times.tolist())) * 1e6


def time_allreduce(size: int, dtype: torch.dtype) -> float:
    """Short calls are timed in batches, or a barrier's uneven end would be much of the time."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    pattern = (torch.arange(size // dtype.itemsize) % 47).to(dtype)  # The sums are exact in bf16.
    tensors = [torch.empty_like(pattern) for _ in range(max(1, min(64, (1 << 20) // size)))]
    seconds = []
    for turn in range(WARM_UP + TURNS):
        for tensor in tensors:
            torch.add(pattern, turn + rank, out=tensor)
        dist.barrier()
        start = time.perf_counter()
        for tensor in tensors:
            dist.all_reduce(tensor)
        seconds.append((time.perf_counter() - start) / len(tensors))
        dist.barrier()
        expected = (pattern + turn) * ranks + sum(range(ranks))
        if not all(torch.equal(tensor, expected) for tensor in tensors):
            sys.exit(f"an all_reduce of {size_name(size)} of {dtype} gave a wrong sum")
    return slowest_median(seconds)


def time_steps(trainer: Trainer) -> float:
    seconds = []
    start = time.perf_counter()
    for batch in make_loader(BATCH, WARM_UP + STEPS):
        backward(trainer.model, batch)
        trainer.update()
        end = time.perf_counter()
        seconds.append(end - start)
        start = end
    return slowest_median(seconds)


def main(backend: str, folder: Path) -> None:
    dist.init_process_group(backend)
    times = {
        f"{size_name(size)} of {name}": time_allreduce(size, dtype)
        for name, dtype in TYPES.items()
        for size in SIZES
    }
    trainer = Trainer(WARM_UP + STEPS)
    times["DDP step"] = time_steps(trainer)
    trainer.weights().numpy().tofile(folder / f"weights{dist.get_rank()}")
    if dist.get_rank() == 0:
        (folder / "times.json").write_text(json.dumps(times))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
