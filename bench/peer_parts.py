"""The parts of `make bench` that set Standfast's speed against its peers'."""

from collections.abc import Sequence
from dataclasses import asdict

import collectives
import contenders
import messages
import startup
import torch_backend
from contenders import OURS
from ratios import medians, ratio
from rounds import Race
from running import Run
from tables import MIB, size_name
from targets import Target

SIZES = (8, 1 << 10, 64 << 10, MIB, 16 * MIB, 128 * MIB)


def compare_allreduce(run: Run) -> None:
    for ranks in run.args.ranks or (2, 4, 8):
        _allreduce(run, ranks, run.args.sizes or SIZES, False, run.args.huge_pages)


def compare_over_tcp(run: Run) -> None:
    for ranks in run.args.ranks or (2, 4):
        _allreduce(run, ranks, run.args.sizes or SIZES, True, run.args.huge_pages)


def compare_on_huge_pages(run: Run) -> None:
    for ranks in run.args.ranks or (2,):
        _allreduce(run, ranks, run.args.sizes or (MIB, 16 * MIB), False, True)


def _allreduce(run: Run, ranks: int, sizes: Sequence[int], tcp: bool, huge: bool) -> None:
    enclosure, caveats = run.tcp_network if tcp else (run.enclosure, [])
    way = f"{ranks} ranks, {'TCP' if tcp else 'shared memory'}{', huge pages' if huge else ''}"
    print(f"\nAllreduce, float32 sum, {way}")
    work = ["allreduce", *(["--huge-pages"] if huge else [])]
    everyone = contenders.for_collective(run.mpis, ranks, tcp, work)
    for band in collectives.bands(sizes):
        rounds = run.rounds(2 if min(band) > collectives.LARGE else 3)
        race = run.keep(f"allreduce, {way}", collectives.measure(everyone, band, rounds, enclosure))
        print(collectives.report(race))
        for size in band:
            run.board.curves.setdefault(way, []).append(_point(race, size))
            # The targets are for ordinary pages.
            target = Target.HUGE_PAGES if huge else collectives.allreduce_target(ranks, size, tcp)
            for row in (size_name(size), size_name(size) + collectives.IN_PLACE):
                if target:
                    case = f"{ranks} ranks, {row}"
                    run.board.scores.append(race.score(target, case, row, *caveats))


def _point(race: Race, size: int) -> dict[str, object]:
    launches, row = race.judged(), size_name(size)
    lead = ratio(launches, row, OURS, race.peers)
    return {"size": size, **asdict(lead), "microseconds": medians(launches, row)}


def compare_collectives(run: Run) -> None:
    for ranks in run.args.ranks or (2, 4):
        for name, target in collectives.OTHERS.items():
            title = f"{name}, {ranks} ranks, shared memory"
            print(f"\n{title.replace('_', '-').capitalize()}")
            everyone = contenders.for_collective(run.mpis, ranks, False, [name])
            size = 0 if name == "barrier" else collectives.LARGE
            race = collectives.measure(everyone, [size], run.rounds(2), run.enclosure)
            print(collectives.report(run.keep(title, race)))
            for row in race.launches[0].times:
                case = f"{ranks} ranks{row.removeprefix(size_name(size))}"
                run.board.scores.append(race.score(target, case, row))


def compare_start(run: Run) -> None:
    ranks = run.args.start_ranks
    print(f"\nStart to first barrier, {ranks} ranks")
    everyone = [startup.ours(ranks), *startup.theirs(run.mpis, ranks)]
    race = run.keep("start", startup.measure(everyone, ranks, run.rounds(3), run.enclosure))
    print(collectives.report(race, "ms"))
    run.board.scores.append(race.score(Target.START, f"{ranks} ranks", startup.ROW))


def compare_messages(run: Run) -> None:
    pace = messages.Pace(run.args.launch_ms / 1000, run.args.burst)
    theirs = None if run.args.alone else messages.Peers(run.mpis)
    for name in run.args.row or messages.ROWS:
        row = messages.ROWS[name]
        way = "TCP" if row.tcp else "shared memory"
        print(f"\n{row.title}, {messages.RANKS} ranks, {way}, {row.unit}")
        if theirs is None:
            print(messages.alone(row, pace, run.enclosure))
            continue
        everyone = [messages.ours(row, pace), *theirs.of(row, pace)]
        race = messages.measure(everyone, run.rounds(3), run.enclosure)
        print(messages.report(row, run.keep(f"messages, {name}", race)))
        if race.peers:
            run.board.scores.append(race.score(row.target, "", messages.BEST))


def compare_torch(run: Run) -> None:
    print(f"\ndist.all_reduce and a DDP step on {torch_backend.RANKS} ranks")
    race = run.keep("torch", torch_backend.measure(run.rounds(2), run.enclosure))
    print(collectives.report(race))
    run.board.scores += torch_backend.scores(race)
