"""DDP over a StatefulDataLoader with workers, through kills, a drain, and a change of size."""

import json

import pytest
from python_jobs import SCRIPTS, launch
from wishes import named

pytestmark = pytest.mark.long


def train(*arguments, ranks=2, **options):
    return launch(SCRIPTS / "train_lists.py", *arguments, ranks=ranks, torch=True, **options)


def items_of(*outcomes):
    """By position."""
    steps = [each["value"] for outcome in outcomes for each in outcome.reports("step")]
    return sorted((position, numbers) for position, _, numbers in steps)


def test_a_stream_has_the_same_bits_after_kills_and_a_drain_that_signals_its_workers(tmp_path):
    clean = train(flags=["--spares", 0]).succeeded()
    assert [ends for _, ends in clean.by_rank("final").values()] == [[0, 1, 2]] * 2

    flags = ["--checkpoint-dir", tmp_path]
    faults = ["kill:rank=0,step=3,at=collective", "kill:rank=1,step=5,at=collective"]
    first = train("--drain", 7, flags=flags, inject=faults)
    assert first.status == 75, first.stderr
    assert first.by_rank("signalled workers") == {1: 2} and len(first.events("fault")) == 2
    second = train(flags=[*flags, "--spares", 0]).succeeded()
    assert second.by_rank("final") == clean.by_rank("final")
    assert items_of(first, second) == items_of(clean)


def test_a_job_that_shrinks_and_grows_takes_each_list_once():
    name, wishes = named(), [[2, "shrink", "--rank", "0"], [9, "grow"]]
    clean = train("--table", 606, ranks=3, flags=["--spares", 0]).succeeded()
    arguments = ["--table", 606, *name, "--wishes", json.dumps(wishes)]
    outcome = train(*arguments, ranks=3, flags=[*name, "--min-ranks", 2]).succeeded()
    assert {each["value"][1] for each in outcome.reports("step")} == {2, 3}
    assert items_of(outcome) == items_of(clean)
    assert outcome.by_rank("final")[1][1] == [0, 1, 2]
