"""Bad data that has entered the state, whether or not anything reports it."""

import pytest
from real_jobs import run
from replica_jobs import (
    REPLICAS,
    STEPS,
    all_fail,
    callers,
    calls,
    check_bits,
    checkpoints,
    lost,
    repaired,
    resumed_at,
    values,
)

VERIFY = ("--verify-every", 3)


def flipped(rank, step, *words, flags=()):
    return run(REPLICAS, *words, inject=[f"flip:rank={rank},step={step}"], flags=flags)


def suspects(outcome):
    return sorted((event["rank"], event["kind"]) for event in outcome.events("reported"))


def furthest_before_the_repair(outcome):
    """The last step that rank 0 committed before it went back."""
    steps = [step for rank, step in values(outcome, "committed") if rank == 0]
    return next(step for step, then in zip(steps, [*steps[1:], 0], strict=True) if then <= step)


@pytest.mark.parametrize(("rank", "step"), [(0, 0), (2, 3), (1, 4), (3, STEPS - 1)])
def test_a_flipped_bit_is_found_named_and_undone(rank, step):
    outcome = check_bits(flipped(rank, step, flags=[*checkpoints(100), *VERIFY]))
    assert suspects(outcome) == [(rank, "corrupted")]
    assert callers(outcome, "rebuild") == [rank] and calls(outcome)["load"] == 3
    assert step <= furthest_before_the_repair(outcome) < step + 3
    assert f"rank {rank} " in outcome.stderr


def test_no_periodic_checkpoint_takes_the_flipped_bit():
    outcome = check_bits(flipped(2, 3, flags=[*checkpoints(2), "--verify-every", 100]))
    assert resumed_at(outcome) == [2]


def test_of_two_copies_both_are_suspects():
    outcome = flipped(3, 4, "count=2", flags=[*checkpoints(3), *VERIFY])
    assert suspects(check_bits(outcome, "count=2")) == [(1, "corrupted"), (3, "corrupted")]
    assert callers(outcome, "rebuild") == [1, 3] and resumed_at(outcome) == [3]


def test_a_flipped_bit_in_snapshot_mode_is_not_taken_from_a_snapshot():
    outcome = flipped(2, 4, "sharded=100", flags=[*checkpoints(3), *VERIFY])
    assert resumed_at(check_bits(outcome, "sharded=100")) == [3]


def test_a_flipped_bit_that_a_repair_has_met_is_still_undone():
    faults = ["flip:rank=2,step=3", "kill:rank=1,step=4"]
    outcome = run(REPLICAS, inject=faults, flags=checkpoints(3))
    # The kill may cut the checkpoint of step 3 short.
    assert resumed_at(check_bits(outcome, restored=False))[-1] in (0, 3)


def test_without_checkpoints_a_flipped_bit_is_named_and_ends_the_job():
    outcome = all_fail(flipped(2, 4, flags=VERIFY), "rank 2", "checkpoint")
    assert suspects(outcome) == [(2, "corrupted")]
    assert furthest_before_the_repair(outcome) == 5


def test_unverified_a_flipped_bit_reaches_every_rank():
    """So the tests above could not pass by a flip that does no harm."""
    clean, bits = run(REPLICAS).by_rank("bits"), flipped(2, 4).succeeded().by_rank("bits")
    assert all(bits[rank] != clean[rank] for rank in range(4))


def test_injected_corruption_is_reported_and_undone():
    outcome = repaired((), inject=["corrupt:rank=1,step=5"], flags=checkpoints())
    assert suspects(outcome) == [(1, "corrupted")] and lost(outcome) == []
    assert callers(outcome, "rebuild") == [1] and resumed_at(outcome) == [4]


@pytest.mark.parametrize(("back_to", "step"), [(3, 2), (4, 4), (100, 6)])
def test_a_numerical_fault_names_an_earlier_checkpoint(back_to, step):
    words = ("fault=numerical", "by=1", "at=7", f"back_to={back_to}")
    assert resumed_at(repaired((), *words, flags=checkpoints())) == [step]


def test_a_numerical_fault_that_names_a_checkpoint_that_is_gone_ends_the_job():
    words = ("fault=numerical", "by=1", "at=7", "back_to=1")
    all_fail(run(REPLICAS, *words, flags=[*checkpoints(), "--checkpoint-keep", 1]), "checkpoint")


def test_a_numerical_fault_that_recurs_ends_the_job():
    words = ("fault=numerical", "by=1", "at=5", "times=100")
    outcome = all_fail(run(REPLICAS, *words, flags=checkpoints()), "rank 1", "as planned")
    assert resumed_at(outcome) == [4, 4]


@pytest.mark.parametrize("kind", ["numerical", "corrupted"])
def test_without_checkpoints_a_report_of_bad_data_ends_the_job(kind):
    all_fail(run(REPLICAS, f"fault={kind}", "by=1", "at=5"), "rank 1", "as planned", "checkpoint")
