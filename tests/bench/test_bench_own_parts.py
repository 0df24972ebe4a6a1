"""The start, the trend, the footprint and the limits in `make bench`. No speed is judged."""

import os

import footprint
import limits
import pytest
import startup
import trend
from contenders import OURS
from launching import BenchError, Enclosure, our_program, run
from ratios import Launch
from rounds import Race, read_times
from tables import MIB
from targets import Target

OPEN = Enclosure("none")


def test_a_start_lasts_until_the_slowest_rank_of_one_job_has_passed():
    log = "start 10\npassed 10.5\nright 2\npassed 10.25\nright 2\n"
    assert startup.milliseconds(log, 2) == 500
    with pytest.raises(BenchError, match="not one job of 2 ranks"):
        startup.milliseconds(log.replace("right 2", "right 1"), 2)


def test_our_start_is_measured():
    [launch] = startup.measure([startup.ours(3)], 3, 1, OPEN).launches
    assert launch.times[startup.ROW] > 0


def test_the_trend_is_the_line_between_the_neighbours():
    def launch(ranks, time):
        times = {"8/even": time, "8/odd": 2 * time, "8/unaligned": 1.25 * time}
        return Launch(trend.name(ranks), 0, 50, 50, times)

    race = Race([*map(launch, (2, 3, 4, 5, 6, 8), (10, 40, 30, 20, 50, 70))])
    found = {(x.target, x.case): x.middle for x in trend.scores(race, [8])}
    assert [found[Target.ODD_RANKS, f"{ranks} ranks, 8 B"] for ranks in (3, 5, 6)] == [0.5, 2, 1]
    assert [found[target, "4 ranks, 8 B"] for target in trend.SHAPES.values()] == [0.5, 0.8]
    text = " ".join(trend.report(race, [8]).split())
    assert "3 ranks, 8 B 0.0400 50% (50% to 50%) 50% (50% to 50%) 80% (80% to 80%)" in text


def test_every_shape_runs_on_every_number_of_ranks():
    race = trend.measure([8, 1 << 16], 0, 1, OPEN)
    assert [launch.contender for launch in race.launches] == list(map(trend.name, trend.RANKS))
    assert len(list(trend.scores(race, [8, 1 << 16]))) == 2 * (3 + 6 * 2)


def test_a_footprint_is_that_of_the_costliest_rank():
    figures = {
        "memory/set-up": [MIB, MIB],
        "memory/8": [4 * MIB, 2 * MIB],
        "memory/64": [3 * MIB, 7 * MIB],
        "allocations/8": [0, 0],
        "allocations/64": [0, 0.5],
        "idle": [0.001, 0.002],
        "waiting": [0.03],
    }
    scores = footprint.scores("job", figures, [8, 64])
    assert {(x.target, x.case): x.middle for x in scores if not x.target.is_met(x.middle)} == {
        (Target.ALLOCATIONS, "job, 64 B"): 0.5,
        (Target.MEMORY_GROWTH, "job, 8 B to 64 B"): 3,
        (Target.WAITING, "job"): 0.03,
    }


def test_every_rank_gives_its_footprint_and_its_buffers_do_not_count():
    size = 32 * MIB
    figures = footprint.measure(2, False, [size], 0.01, OPEN)
    assert [len(figures[key]) for key in (f"allocations/{size}", "idle", "waiting")] == [2, 2, 1]
    assert [0 < memory < 2 * size for memory in figures[f"memory/{size}"]] == [True, True]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(("probe", "size"), [("copy", 1000), ("tcp-exchange", MIB + 8)])
def test_a_probe_finds_its_data_right(probe, size):
    assert list(read_times(run([our_program("limits_probe"), probe, str(size)]))) == [probe]


def test_our_share_of_a_limit():
    copy = limits.LIMITS[1]
    times = {OURS: copy.size / 2, limits.MACHINE: copy.size / 8}
    race = Race([Launch(name, 0, 50, 50, {limits.ROW: time}) for name, time in times.items()])
    assert " ".join(limits.report({copy: race}).split()).endswith(
        "16.0 GB/s 4.00 GB/s 25% 25% to 25%"
    )
