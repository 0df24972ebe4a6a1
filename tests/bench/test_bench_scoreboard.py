"""The closing table of `make bench`, and the file that holds its figures."""

import compare
import flags
import pytest
from launching import BenchError
from running import Run
from scoreboard import Scoreboard
from targets import Score, Target


def lines(board):
    return [" ".join(line.split()) for line in board.closing_table().splitlines()[1:]]


def test_every_target_has_a_row_and_a_part_even_with_no_figure():
    table = lines(Scoreboard(parts=list(compare.PARTS)))
    assert len(table) == len(Target.__members__)
    assert all(line.endswith("not measured") for line in table)


def test_a_row_shows_the_worst_case():
    ratios = [Score(Target.START, f"case {x}", x, x - 1, x + 2, "A") for x in (9, 4, 6)]
    costs = [Score(Target.MEMORY, f"case {x}", x, 1, x, caveats=["why"]) for x in (8, 20)]
    assert lines(Scoreboard(scores=ratios + costs)) == [
        "Start to first barrier case 4 A 4.00x 3.00x to 6.00x 5.00x 2 of 3 "
        "missed, within the spread",
        "Memory of a rank in collectives case 20 20.0 MiB 1.0 to 20.0 MiB under 32.0 MiB 2 of 2 "
        "met [1]",
        "[1] why",
    ]


@pytest.mark.parametrize(
    ("target", "value", "verdict"),
    [
        (Target.BARRIER, 1, "met"),
        (Target.BARRIER, 0.99, "missed"),
        (Target.MEMORY, 32, "missed"),
        (Target.ALLOCATIONS, 0, "met"),
        (Target.ALLOCATIONS, 0.001, "missed"),
        (Target.COPY, 0.1, ""),
    ],
)
def test_a_verdict_at_the_edge(target, value, verdict):
    assert target.verdict(value, value, value) == verdict


@pytest.mark.parametrize("error", [BenchError("status 1:\nwhy"), ValueError("why")])
def test_a_part_that_fails_loses_no_figure(tmp_path, error):
    def fail(run):
        run.board.scores.append(Score(Target.TCP, "", 2, 2, 2))
        raise error

    def succeed(run):
        run.board.scores.append(Score(Target.START, "", 6, 6, 6))

    parts = {"tcp": fail, "start": succeed}
    compare.run_parts(parts, Run(None, None, Scoreboard(parts=list(parts))), tmp_path / "run.json")
    small, large, start, note, failure = lines(Scoreboard.load(tmp_path / "run.json"))
    assert small.endswith("2.00x 1.00x 1 of 1 met [1]")
    assert large.endswith("1.20x failed")
    assert start.endswith("6.00x 5.00x 1 of 1 met")
    assert note == "[1] its part failed, so cases may be missing"
    assert failure.startswith("The part `tcp` failed:")
    assert failure.endswith("why")


def test_an_interrupted_run_is_saved_as_such(tmp_path):
    def interrupt(_run):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare.run_parts({"tcp": interrupt}, Run(None, None, Scoreboard()), tmp_path / "run.json")
    assert Scoreboard.load(tmp_path / "run.json").failures == {"tcp": "it was interrupted"}


@pytest.mark.parametrize("text", [None, "", "[]", '{"scores": [{"target": "SPEED"}]}'])
def test_another_file_is_refused_by_name(tmp_path, text):
    file = tmp_path / "other.json"
    if text is not None:
        file.write_text(text)
    with pytest.raises(BenchError, match=r"other\.json"):
        Scoreboard.load(file)


def test_sizes_are_those_of_standfast_bench():
    assert flags.sizes("8,512B,1.5k,64KiB,1MB,1024K") == [8, 512, 1536, 1 << 16, 1 << 20]
