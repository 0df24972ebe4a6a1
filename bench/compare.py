"""Measures Standfast beside its peers. A ratio above 1 means that Standfast is faster."""

import argparse
import os
import signal
import sys

import collectives
import contenders
import launching
import messages
import peers
import protection
import recovery
import repair
import torch_backend
import torchft_settings
from launching import BenchError, Enclosure


def compare_allreduce(args: argparse.Namespace, enclosure: Enclosure, tcp: bool = False) -> None:
    flags = [f"--sizes={args.sizes}", *(["--huge-pages"] if args.huge_pages else [])]
    open_mpi = peers.install("openmpi", args.system_peers)
    mpich = peers.install("mpich", args.system_peers)
    pages = "huge" if args.huge_pages else "ordinary"
    for ranks in args.ranks:
        way = "TCP" if tcp else "shared memory"
        print(f"\nAllreduce, float32 sum, {ranks} ranks, {way}, {pages} pages", flush=True)
        theirs = [*contenders.open_mpi(open_mpi, ranks, tcp), contenders.mpich(mpich, ranks, tcp)]
        everyone = [contenders.standfast(ranks, tcp), *theirs]
        launches = collectives.measure(everyone, flags, args.rounds or 9, enclosure)
        print(collectives.report(launches), flush=True)


def compare_messages(args: argparse.Namespace, enclosure: Enclosure) -> None:
    pace = messages.Pace(args.launch_ms / 1000, args.burst)
    theirs = None if args.alone else messages.Peers(args.system_peers)
    for name in args.row or messages.ROWS:
        row = messages.ROWS[name]
        way = "TCP" if row.tcp else "shared memory"
        print(f"\n{row.title}, {messages.RANKS} ranks, {way}, {row.unit}", flush=True)
        if theirs is None:
            print(messages.alone(row, pace, enclosure), flush=True)
        else:
            everyone = [messages.ours(row, pace), *theirs.of(row, pace)]
            launches = messages.measure(everyone, args.rounds or 5, enclosure)
            print(messages.report(row, launches), flush=True)


def compare_torch(args: argparse.Namespace, enclosure: Enclosure) -> None:
    print(
        f"\ndist.all_reduce and a DDP step on {torch_backend.RANKS} ranks. "
        "The targets: 10x at 8 B, 5x at 16 MiB, 1x for the step.",
        flush=True,
    )
    print(collectives.report(torch_backend.measure(args.rounds or 3, enclosure)), flush=True)


def compare_protect(args: argparse.Namespace, enclosure: Enclosure) -> None:
    print(f"\nThe cost of protect with no fault, for DDP on {protection.RANKS} ranks.", flush=True)
    print(protection.report(protection.measure(args.pairs, enclosure)), flush=True)


def compare_recovery(args: argparse.Namespace, enclosure: Enclosure) -> None:
    print(
        f"\nThe demo's training on {recovery.RANKS} ranks, with SIGKILL for rank {recovery.VICTIM} "
        f"in step {recovery.STEPS_BEFORE_KILL}.\nStandfast has a warm spare. torchrun has Gloo and "
        f"a checkpoint every {recovery.CHECKPOINT_EVERY} steps.\n"
        f"torchft has Gloo, a new process at once, and {torchft_settings.DESCRIPTION}.",
        flush=True,
    )
    kills = {
        contenders.OURS: recovery.under_standfast(recovery.EXAMPLES / "train.py", enclosure),
        recovery.TORCHRUN: lambda: recovery.under_torchrun(enclosure),
        recovery.TORCHFT: lambda: recovery.under_torchft(enclosure),
        recovery.SHARDED: recovery.under_standfast(launching.BENCH / "train_fsdp.py", enclosure),
    }
    print(recovery.report(recovery.measure(kills, args.runs or 2)))
    print("Standfast ended with the bits of a run without the kill.", flush=True)


def compare_repair(args: argparse.Namespace, enclosure: Enclosure) -> None:
    size = args.state_mib * repair.MIB
    rig = repair.rig(enclosure)
    open_mpi = peers.install("openmpi", args.system_peers)
    try:
        ulfm = repair.Ulfm(open_mpi, enclosure)
    except BenchError:
        ulfm = None
        print("\nThis Open MPI cannot build a program for ULFM, which came with version 5.")
    print(f"\nRepairs in C++ on {repair.RANKS} ranks: median (range).", flush=True)
    times, replaced = repair.kills(rig, ulfm, size, args.runs or 3)
    print(times, repair.copies(rig, size), sep="\n\n", flush=True)
    sharded = rig.ours("sharded", size, 2, "--spares=1")
    print("\n" + repair.memory({"replicated": replaced, "sharded, private memory": [sharded]}))
    print("Every result was right.", flush=True)


def compare_over_tcp(args: argparse.Namespace, enclosure: Enclosure) -> None:
    compare_allreduce(args, enclosure, tcp=True)


PARTS = {
    "allreduce": compare_allreduce,
    "tcp": compare_over_tcp,
    "messages": compare_messages,
    "torch": compare_torch,
    "protect": compare_protect,
    "recovery": compare_recovery,
    "repair": compare_repair,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def positives(text: str) -> list[int]:
    return [positive(item) for item in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, exit_on_error=False)
    add = parser.add_argument
    add("--only", choices=PARTS, help="run just this part")
    add("--rounds", type=positive, help="launches of each library (9; in `messages` 5; `torch` 3)")
    add("--ranks", type=positives, default="2,4", help="the allreduce's rank counts (2,4)")
    add("--sizes", default="8,1K,64K,1M,16M", help="the allreduce's sizes (8,1K,64K,1M,16M)")
    add("--huge-pages", action="store_true", help="put the allreduce's buffers on huge pages")
    add("--row", choices=messages.ROWS, action="append", help="just these rows of `messages`")
    add("--alone", action="store_true", help="in `messages`, one launch of Standfast and no peer")
    add("--burst", type=positive, default=64, help="small messages or puts between waits (64)")
    add("--launch-ms", type=positive, default=200, help="how long a launch of `messages` is (200)")
    add("--system-peers", action="store_true", help="use the system's MPIs, not conda-forge's")
    add("--pairs", type=positive, default=150, help="steps of each twin in `protect` (150)")
    add("--runs", type=positive, help="kills under each launcher (3; in `recovery` 2)")
    add("--state-mib", type=positive, default=1024, help="a rank's state in `repair` (1024)")
    try:
        args, unknown = parser.parse_known_args()
    except argparse.ArgumentError as error:
        raise BenchError(str(error)) from None
    if unknown:
        raise BenchError(f"there is no flag {unknown[0]}; see --help")
    return args


def main() -> None:
    args = parse_arguments()
    if not launching.STANDFAST.exists():
        raise BenchError(f"{launching.STANDFAST} is missing: run `make setup`")
    enclosure = launching.in_namespace() or launching.by_preloading(launching.LIBRARIES)
    cores = len(os.sched_getaffinity(0))
    print(f"Cores: {cores}. Load: {os.getloadavg()[0]:.1f}. Network: {enclosure.description}.")
    print("A ratio is the best peer's time over Standfast's: above 1, Standfast is faster.")
    for name, compare in PARTS.items():
        if args.only in (None, name):
            compare(args, enclosure)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a launch is ended too.
    try:
        main()
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
