"""How `make bench` alternates contenders, and which launches it sets against each other."""

import itertools

import collectives
import contenders
import pytest
import rounds
from contenders import OURS, Contender
from launching import BenchError, Enclosure, TooSlow
from ratios import Launch, Ratio, group_by_distance, ratio
from rounds import Race
from tables import MIB
from targets import Target


def launches(name, times, latency=50):
    return [Launch(name, i, latency, latency, {"8 B": time}) for i, time in enumerate(times)]


def test_the_ratio_is_against_the_peer_with_the_best_median():
    ours = launches(OURS, [1, 2, 4])
    once_fastest, steady = launches("A", [0.1, 9, 9]), launches("B", [5, 6, 6])
    assert ratio(ours + once_fastest + steady, "8 B", OURS, ["A", "B"]) == Ratio("B", 3, 1.5, 5)


def test_a_loss_is_a_ratio_below_one():
    assert ratio(launches(OURS, [4]) + launches("A", [1]), "8 B", OURS, ["A"]).middle == 0.25


def test_launches_are_grouped_by_distance_and_unsteady_ones_dropped():
    near, near_too, far, moved = (
        Launch(OURS, 0, before, after, {})
        for before, after in [(50, 52), (60, 55), (220, 230), (220, 50)]
    )
    assert group_by_distance([far, moved, near_too, near]) == [[near, near_too], [far]]


def test_the_report_sets_no_near_launch_against_a_far_one():
    near = launches(OURS, [1, 1, 1])
    far = launches(OURS, [4], latency=200) + launches("A", [6], latency=200)
    text = collectives.report(Race(near + far))
    assert "200 ns" in text
    assert "8 B 4.00 6.00 A 1.50x 1.50 to 1.50" in " ".join(text.split())
    assert "3 of 5 launches are left out" in text


def test_a_target_is_judged_at_the_distance_with_the_most_launches():
    near = launches(OURS, [1]) + launches("A", [9])
    far = launches(OURS, [4, 4], latency=200) + launches("A", [2, 2], latency=200)
    score = Race(near + far).score(Target.ALLREDUCE_TINY, "", "8 B")
    assert (score.middle, score.against, score.caveats) == (0.5, "A", [])


def test_the_report_and_the_score_say_when_nothing_was_alike():
    race = Race(launches(OURS, [1]) + launches("A", [6], latency=200), left_out=["B"])
    assert collectives.report(race).startswith("NOT like with like")
    left_out, unlike = race.score(Target.ALLREDUCE_TINY, "", "8 B").caveats
    assert left_out.endswith("left out: B")
    assert "not like with like" in unlike


@pytest.fixture
def order(monkeypatch):
    """Runs rounds while the probes find these distances, and then the last of them for ever."""

    def launch(who, _limit):
        if who.command:
            raise TooSlow("it did not end")
        return {}

    def alternate(everyone, count, distances=(50,), **options):
        found = itertools.chain(distances, itertools.repeat(distances[-1]))
        monkeypatch.setattr(rounds, "probe", found.__next__)
        return [x.contender for x in rounds.alternate(everyone, count, launch, **options).launches]

    return alternate


def sound(*names):
    return [Contender(name, [], {}) for name in names]


def test_each_round_begins_with_another_contender(order):
    assert order(sound(OURS, "A", "B"), 2) == [OURS, "A", "B", "A", "B", OURS]


def test_one_who_lacks_a_launch_at_the_others_distance_gets_a_second_chance(order):
    moves_under_a = (50, 50, 200, 50)
    assert order(sound(OURS, "A"), 2, moves_under_a) == [OURS, "A", "A", OURS, "A"]


def test_only_a_peer_may_fail(order, capsys):
    stuck = Contender("A", ["stuck"], {})
    assert order([*sound(OURS, "B"), stuck], 2) == [OURS, "B", "B", OURS]
    assert capsys.readouterr().out == "A is left out: it did not end\n"
    with pytest.raises(BenchError):
        order([Contender(OURS, ["stuck"], {})], 1)
    with pytest.raises(BenchError):
        order([*sound(OURS), stuck], 1, all_needed=True)


@pytest.mark.parametrize(
    ("collective", "rows"),
    [("alltoall", ["65537 B", "65537 B in place"]), ("reduce_scatter", ["65537 B"])],
)
def test_rows_are_read_from_the_commands_json(collective, rows):
    ours = contenders.standfast(1, work=[collective, "--iters=1"])
    [launch] = collectives.measure([ours], [65537], 1, Enclosure("none")).launches
    assert list(launch.times) == rows


@pytest.mark.parametrize(
    ("ranks", "size", "tcp", "goal"),
    [
        (2, 8, False, 1.2),
        (2, 64, False, None),
        (2, 1024, False, 1.5),
        (3, 1024, False, None),
        (8, 8, False, 1.7),
        (4, MIB, True, 1.0),
        (2, 16 * MIB, True, 1.2),
    ],
)
def test_an_allreduces_target(ranks, size, tcp, goal):
    target = collectives.allreduce_target(ranks, size, tcp)
    assert (target and target.goal) == goal
