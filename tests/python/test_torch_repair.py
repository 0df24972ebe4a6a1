"""A DDP run that loses ranks ends with the same bits."""

import functools

import pytest
from python_jobs import SCRIPTS, launch

STEPS = 15  # Three epochs of five.


def train(*arguments, inject=(), ranks=4, spares=1):
    program = [SCRIPTS / "train_ddp.py", "--await-spares", spares, *arguments]
    flags = ["--spares", spares]
    # The clean runs have no spares, so forked ranks are compared with ranks that start afresh.
    return launch(*program, ranks=ranks, flags=flags, inject=inject, torch=True, fork=spares > 0)


@functools.cache
def clean(*arguments, ranks=4):
    outcome = train(*arguments, ranks=ranks, spares=0).succeeded()
    assert not outcome.events("fault") and "warning from rank" not in outcome.stderr
    return outcome.by_rank("final")


def assert_repaired(outcome, expected, lost):
    assert outcome.succeeded().by_rank("final") == expected
    assert [event["rank"] for event in outcome.events("replaced")] == lost
    assert all(event["warm"] for event in outcome.events("replaced"))

    first_pids = {each["rank"]: each["pid"] for each in reversed(outcome.reports("began"))}
    for final in outcome.reports("final"):
        assert (final["pid"] == first_pids[final["rank"]]) == (final["rank"] not in lost)

    for rank in expected:
        committed = [each["value"] for each in outcome.reports("committed") if each["rank"] == rank]
        assert committed == sorted(set(committed))
        assert rank in lost or committed == list(range(STEPS))


def test_ranks_share_the_optimizer_and_have_their_own_buffers_and_generators():
    finals = clean().values()
    for piece, different in [("optimizer", 1), ("scheduler", 1), ("model", 4), ("generators", 4)]:
        assert len({final[piece] for final in finals}) == different
    assert all(final["state"]["loaded"] == STEPS * 4 for final in finals)


FAULTS = {
    "rank 0 in step 0": ([0], ["kill:rank=0,step=0,at=collective"], []),
    "mid-backward": ([2], [], ["--die", 2, 7, "backward"]),
    "mid-backward in step 0": ([3], [], ["--die", 3, 0, "backward"]),
    "between the optimizer and the scheduler": ([0], [], ["--die", 0, 6, "scheduler"]),
    "at the ends of epochs": (
        [1, 3, 2],
        ["kill:rank=1,step=4,at=update", "kill:rank=3,step=9", "kill:rank=2,step=14,at=update"],
        [],
    ),
    "three times": (
        [1, 0, 1],
        ["kill:rank=1,step=1", "kill:rank=0,step=5", "kill:rank=1,step=11,at=collective"],
        [],
    ),
    "frozen": ([2], ["freeze:rank=2,step=8,at=collective"], []),
}


@pytest.mark.parametrize("name", FAULTS)
def test_same_bits(name):
    lost, inject, arguments = FAULTS[name]
    assert_repaired(train(*arguments, inject=inject, spares=len(lost)), clean(), lost)


def test_same_bits_with_workers_a_scaler_accumulation_unused_parameters_and_an_average():
    deaths = ["--die", 1, 3, "backward", "--die", 0, 7, "scheduler"]
    outcome = train("--elaborate", *deaths, inject=["kill:rank=2,step=11"], ranks=3, spares=3)
    assert_repaired(outcome, clean("--elaborate", ranks=3), [1, 0, 2])


def test_same_bits_when_no_spare_is_waiting():
    outcome = train("--elaborate", "--die", 1, 8, "backward", ranks=3, spares=0).succeeded()
    assert [event["warm"] for event in outcome.events("replaced")] == [False]
    assert outcome.by_rank("final") == clean("--elaborate", ranks=3)


def test_a_replaced_root_with_another_object_to_broadcast_ends_the_job():
    outcome = train("--fresh-name", inject=["kill:rank=0,step=2"], ranks=2)
    assert outcome.status != 0 and not outcome.reports("final")
    assert "has another value" in outcome.stderr
