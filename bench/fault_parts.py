"""The parts of `make bench` about faults: what it costs to be ready, and to recover."""

import contenders
import launching
import protection
import recovery
import repair
import torchft_settings
from launching import BenchError
from running import Run
from tables import MIB


def compare_protect(run: Run) -> None:
    print(f"\nThe cost of protect with no fault, for DDP on {protection.RANKS} ranks.")
    cost = protection.Cost(protection.measure(run.args.pairs, run.enclosure))
    print(cost.report())
    run.board.scores += cost.scores


def compare_recovery(run: Run) -> None:
    print(
        f"\nThe demo's training on {recovery.RANKS} ranks, with SIGKILL for rank {recovery.VICTIM} "
        f"in step {recovery.STEPS_BEFORE_KILL}.\nStandfast has a warm spare. torchrun has Gloo and "
        f"a checkpoint every {recovery.CHECKPOINT_EVERY} steps.\n"
        f"torchft has Gloo, a new process at once, and {torchft_settings.DESCRIPTION}.",
    )
    kills = {
        contenders.OURS: recovery.under_standfast(recovery.EXAMPLES / "train.py", run.enclosure),
        recovery.TORCHRUN: lambda: recovery.under_torchrun(run.enclosure),
        recovery.TORCHFT: lambda: recovery.under_torchft(run.enclosure),
        recovery.SHARDED: recovery.under_standfast(
            launching.BENCH / "train_fsdp.py", run.enclosure
        ),
    }
    results = recovery.measure(kills, run.args.runs)
    run.board.scores += recovery.scores(results)
    print(recovery.report(results))
    print("Standfast ended with the bits of a run without the kill.")


def compare_repair(run: Run) -> None:
    size = run.args.state_mib * MIB
    rig = repair.rig(run.enclosure)
    open_mpi = run.mpi("openmpi")
    scores = run.board.scores
    try:
        ulfm = repair.Ulfm(open_mpi, run.enclosure)
    except BenchError:
        ulfm = None
        print("\nThis Open MPI cannot build a program for ULFM, which came with version 5.")
    print(f"\nRepairs in C++ on {repair.RANKS} ranks: median (range).")
    times, replaced = repair.kills(rig, ulfm, size, run.args.runs, scores)
    print(times)
    print("\n" + repair.copies(rig, size, scores))
    sharded = rig.ours("sharded", size, 2, "--spares=1")
    print("\n" + repair.memory({"replicated": replaced, "sharded": [sharded]}, scores))
    print("Every result was right.")
