"""The parts of `make bench` that need no peer."""

import os

import footprint
import limits
import trend
from running import Run
from tables import MIB


def compare_with_limits(run: Run) -> None:
    print("\nThe machine's limits, and the share of them that an allreduce on 2 ranks gets")
    if len(os.sched_getaffinity(0)) < 2:
        print("They need two cores.")
        return
    races = {}
    for limit in limits.LIMITS:
        enclosure, caveats = run.tcp_network if limit.tcp else (run.enclosure, [])
        race = limits.measure(limit, run.rounds(3), enclosure)
        races[limit] = run.keep(f"limits, {limit.title}", race)
        run.board.scores.append(limits.score(limit, race, *caveats))
    print(limits.report(races))


def measure_footprint(run: Run) -> None:
    print("\nA rank's memory beyond its buffers, its allocations, and its share of a core at rest")
    sizes = sorted(run.args.sizes or (8, 64 << 10, MIB, 16 * MIB, 128 * MIB))
    jobs = {}
    for tcp, usual in ((False, (2, 8)), (True, (4,))):
        for ranks in run.args.ranks or usual:
            job = f"{ranks} ranks{', TCP' if tcp else ''}"
            jobs[job] = footprint.measure(ranks, tcp, sizes, run.args.rest_ms / 1000, run.enclosure)
            run.board.scores += footprint.scores(job, jobs[job], sizes)
    print(footprint.report(jobs, sizes))


def compare_with_trend(run: Run) -> None:
    print("\nAllreduce in shared memory: awkward ranks, sizes and alignments against round ones")
    sizes = run.args.sizes or (1 << 10, 64 << 10, MIB, 16 * MIB)
    race = trend.measure(sizes, run.args.launch_ms / 1000, run.rounds(3), run.enclosure)
    print(trend.report(run.keep("trend", race), sizes))
    run.board.scores += trend.scores(race, sizes)
