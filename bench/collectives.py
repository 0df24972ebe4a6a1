"""Launches `standfast bench` for Standfast and each peer in turn, and reports the ratios."""

import json
import os
import time
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from contenders import OURS, Contender
from launching import LIMIT_SECONDS, STANDFAST, BenchError, Enclosure, TooSlow, run
from ratios import Launch, group_by_distance, medians, ratio
from tables import figure, size_name, table

PLACEMENTS = {"out_of_place": "", "in_place": " in place"}
GRACE_SECONDS = 20.0


def measure(
    contenders: Sequence[Contender], flags: Sequence[str], rounds: int, enclosure: Enclosure
) -> list[Launch]:
    """Each round begins with another contender, so that none always runs in another's wake."""
    launches: list[Launch] = []
    libraries: dict[str, None] = {}
    running = list(contenders)
    our_seconds = 0.0
    for number in range(rounds):
        first = number % len(running)
        for contender in [*running[first:], *running[:first]]:
            # A peer that spins on shared cores can take minutes, and is nobody's best peer then.
            droppable = contender.name != OURS and len(running) > 2
            limit = GRACE_SECONDS + 10 * our_seconds if droppable else LIMIT_SECONDS
            before, start = probe(), time.monotonic()
            try:
                output = enclosure.run(
                    [*contender.command, *flags, "--json"], contender.variables, limit
                )
            except TooSlow:
                if not droppable:
                    raise
                print(f" {contender.name} took over {limit:.0f} s, and is left out.", flush=True)
                running.remove(contender)
                launches = [launch for launch in launches if launch.contender != contender.name]
                continue
            if contender.name == OURS:
                our_seconds = max(our_seconds, time.monotonic() - start)
            result = _read_result(contender.name, output)
            libraries[" ".join(result["library"].split())] = None
            launches.append(Launch(contender.name, number, before, probe(), _times(result)))
        print(".", end="", flush=True)
    print(f" {'; '.join(libraries)}. Every result was right.")
    return launches


def probe() -> float:
    """The nanoseconds that a cache line takes between two cores."""
    if len(os.sched_getaffinity(0)) == 1:
        return 0
    return float(json.loads(run([STANDFAST, "bench", "cache-line", "--json"]))["time_ns"])


def _read_result(name: str, output: str) -> Any:
    # UCX prints its warnings on standard output.
    start = output.find('{\n  "collective"')
    if start < 0:
        raise BenchError(f"{name} printed no result:\n{output}")
    return json.JSONDecoder().raw_decode(output, start)[0]


def _times(result: Any) -> dict[str, float]:
    return {
        size_name(row["size"]) + suffix: row[placement]["time_us"]
        for placement, suffix in PLACEMENTS.items()
        for row in result["results"]
    }


def report(launches: Sequence[Launch]) -> str:
    """A table for each distance between the cores at which every contender ran."""
    peers = list(dict.fromkeys(x.contender for x in launches if x.contender != OURS))
    sections = []
    compared = 0
    for group in group_by_distance(launches):
        if {launch.contender for launch in group} == {OURS, *peers}:
            latency = median(launch.latency for launch in group)
            sections.append(f"While a cache line took {latency:.0f} ns:\n{_table(group, peers)}")
            compared += len(group)
    if not sections:
        return (
            "The contenders did not all run at any one distance between the cores, so this is NOT\n"
            f"like with like. More --rounds would help.\n{_table(launches, peers)}"
        )
    if compared < len(launches):
        sections.append(
            f"{len(launches) - compared} of {len(launches)} launches are left out: the cores moved "
            "during them, or not all contenders ran at their distance."
        )
    return "\n\n".join(sections)


def _table(launches: Sequence[Launch], peers: Sequence[str]) -> str:
    names = [OURS, *peers]
    rows = [["median, us", *names, "best peer", "ratio", "spread"]]
    for row in launches[0].times:
        times = medians(launches, row)
        lead = ratio(launches, row, OURS, peers)
        verdict = [lead.peer, f"{lead.middle:.2f}x", f"{lead.low:.2f} to {lead.high:.2f}"]
        rows.append([row, *(figure(times[name]) for name in names), *verdict])
    counts = Counter(launch.contender for launch in launches)
    rows.append(["launches", *(str(counts[name]) for name in names), "", "", ""])
    return table(rows)
