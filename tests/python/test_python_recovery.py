"""Declared replicas, reports, checkpoints and a job that shrinks, with NumPy alone."""

import collections
import functools
import hashlib

import numpy as np
import pytest
from python_jobs import die_inside, on_ranks, raised, report, run
from safetensors.numpy import load_file
from wishes import Wishes, named

import standfast
from standfast._arrays import NumpyArrays
from standfast._catch_up import catch_up
from standfast._keeper import Keeper

STEPS = 120


def descend(world, options=None):
    """Has weights that all hold, experts that two hold, and perhaps a subdomain on each rank."""
    options = options or {}
    rank = world.rank
    weights, experts = np.zeros((options.get("rows", 3), 2), order="F"), np.zeros(4)
    subdomain, noise = np.zeros(5), np.random.default_rng(rank)
    pieces = {"experts": standfast.Replicated(experts, holders=[[0, 1], [2, 3]])}
    if options.get("sharded"):
        pieces["subdomain"] = standfast.Sharded(subdomain)
    phases = {name: functools.partial(log_phase, name, options) for name in PHASES}
    job = standfast.protect(
        weights=weights,
        noise=noise,
        **pieces,
        **options.get("intervals", {}),
        phases=standfast.Phases(**phases),
    )
    wishes = Wishes(options.get("name"), options.get("wishes", []))
    fault = options.get("fault")
    for step in job.steps(total=STEPS):
        with step:
            gradient = noise.normal(size=weights.shape)
            world.allreduce(gradient)
            if options.get("late"):
                step.commit()
            if fault and (rank, step.index) == (3, 7):
                kind, fault = fault, None
                experts += options.get("hit", 0)
                job.report(kind, "as the test asks", back_to=options.get("back_to"))
                report("went on")
            weights += gradient
            experts += gradient.sum() * (1 + rank // 2)
            if options.get("sharded"):
                subdomain += noise.random(5)
        wishes.make(step)
        if options.get("strand"):
            world.barrier()
    everything = b"".join(each.tobytes() for each in (weights, experts, subdomain))
    report("final", hashlib.sha256(everything).hexdigest())
    report("weights", weights.tolist())


PHASES = ["stop", "clean", "send", "receive", "load", "rollback"]


def log_phase(name, options, *arguments):
    report("phase", [name, *arguments])
    if name == options.get("failing"):
        raise OSError("the device is gone")
    return standfast.init().rank == 3 and options.get("hit")


def phases_of(outcome, name):
    calls = outcome.reports("phase")
    return sorted([each["rank"], *each["value"][1:]] for each in calls if each["value"][0] == name)


@functools.cache
def clean(sharded=False):
    finals = run(descend, {"sharded": sharded}).succeeded().by_rank("final")
    assert len(set(finals.values())) == (4 if sharded else 2)
    return finals


def test_a_shard_comes_from_its_other_holder():
    outcome = run(descend, inject=["kill:rank=2,step=5"]).succeeded()
    assert outcome.by_rank("final") == clean()
    assert [3, "experts", 2] in phases_of(outcome, "send")
    assert [2, "experts", 3] in phases_of(outcome, "receive")


def test_sharded_state_goes_back_to_a_snapshot():
    options = {"sharded": True, "intervals": {"snapshot_every": 4}}
    outcome = run(descend, options, inject=["kill:rank=1,step=7"]).succeeded()
    assert outcome.by_rank("final") == clean(sharded=True)
    assert phases_of(outcome, "rollback") == [[rank, 4] for rank in range(4)]


@pytest.mark.parametrize(
    ("options", "moved", "goes_on"),
    [
        ({"fault": "link"}, False, False),
        ({"fault": "link", "late": True}, False, True),
        ({"fault": "memory"}, False, False),
        ({"fault": "memory", "hit": True}, True, False),
        ({"fault": "memory", "late": True}, True, False),
    ],
    ids=str,
)
def test_a_reported_fault_is_repaired_in_place(options, moved, goes_on):
    outcome = run(descend, options).succeeded()
    assert outcome.by_rank("final") == clean() and not outcome.events("replaced")
    assert bool(phases_of(outcome, "receive")) == moved
    assert bool(outcome.reports("went on")) == goes_on
    assert len(phases_of(outcome, "stop")) == 4


@pytest.mark.parametrize(
    ("options", "back"),
    [({"fault": "corrupted", "hit": True}, 6), ({"fault": "numerical", "back_to": 5}, 3)],
)
def test_a_report_of_bad_data_goes_back_to_a_checkpoint(tmp_path, options, back):
    options = {**options, "intervals": {"checkpoint_every": 3}}
    outcome = run(descend, options, flags=["--checkpoint-dir", tmp_path]).succeeded()
    assert outcome.by_rank("final") == clean()
    assert phases_of(outcome, "rollback") == [[rank, back] for rank in range(4)]
    assert ([3, True] in phases_of(outcome, "load")) == (options["fault"] == "corrupted")


def test_an_exception_in_a_phase_ends_the_job_with_its_text():
    outcome = run(descend, {"fault": "link", "failing": "clean"})
    assert outcome.status not in (0, 75) and not outcome.reports("final")
    assert "raised OSError: the device is gone" in str(outcome.events("gave_up"))


def test_a_dump_ends_each_rank_with_a_line_and_a_rerun_goes_on(tmp_path):
    flags, name = ["--checkpoint-dir", tmp_path], named()
    first = run(descend, {"name": name[1], "wishes": [[3, "dump"]]}, flags=flags + name)
    assert first.status == 75 and not first.reports("final") and "Traceback" not in first.stderr
    assert all(first.stderr.count(f"standfast: rank {rank} ends: ") == 1 for rank in range(4))

    misfit = run(descend, {"rows": 4}, flags=flags)
    assert misfit.status == 1
    assert "weights is float64[4, 2] here, but was saved as float64[3, 2]" in misfit.stderr

    second = run(descend, flags=flags).succeeded()
    assert second.by_rank("final") == clean()
    (last,) = tmp_path.glob(f"view-*-step-{STEPS:09}")
    stored = {k: v for file in last.glob("set-0-*.safetensors") for k, v in load_file(file).items()}
    assert stored["weights"].tolist() == second.by_rank("weights")[0]


@pytest.mark.parametrize("strand", [False, True])
def test_an_order_to_exit_ends_each_rank_with_a_line(strand):
    name = named()
    options = {"name": name[1], "wishes": [[3, "exit"]], "strand": strand}
    outcome = run(descend, options, flags=name)
    assert outcome.status != 0 and not outcome.reports("final")
    assert outcome.stderr.count(" ends: ") == 4 and "Traceback" not in outcome.stderr


def test_a_collective_that_fails_between_steps_restarts_the_job(tmp_path):
    faults = ["kill:rank=1,step=5,at=update"]
    outcome = run(descend, {"strand": True}, flags=["--checkpoint-dir", tmp_path], inject=faults)
    assert outcome.succeeded().by_rank("final") == clean()
    assert outcome.events("strategy")[-1]["strategy"] == "restart"
    assert run(descend, {"strand": True}, inject=faults).status == 137  # That of the lost rank.


def guard_against_nan(world):
    job = standfast.protect()
    for step in job.steps(total=6):
        with step:
            die_inside(step, index=3, rank=1)
            loss = np.ones(1)
            world.allreduce(loss)
            if np.isnan(loss[0]):
                report("guarded")
                job.report("numerical", "the loss is NaN")


def test_the_nan_of_a_failed_collective_is_no_numerical_fault():
    outcome = run(guard_against_nan).succeeded()
    assert sorted(outcome.by_rank("guarded")) == [0, 2, 3] and not outcome.events("reported")


def count_samples(world, name, wishes, samples):
    seen = np.zeros(samples, int)
    wishes = Wishes(name, wishes)
    for step in standfast.protect(seen=seen).steps(positions=samples):
        wishes.make(step)
        with step:
            taken = np.zeros(samples, int)
            if not step.padding:
                taken[step.position + world.rank] = 1
            world.allreduce(taken)
            seen += taken
        report("size", world.size)
    report("seen", seen.tolist())


def test_a_job_that_shrinks_and_grows_takes_each_position_once():
    name, wishes = named(), [[2, "shrink", "--rank", "2"], [9, "grow"]]
    outcome = run(count_samples, name[1], wishes, 601, flags=[*name, "--min-ranks", 2]).succeeded()
    assert outcome.by_rank("seen") == {rank: [1] * 601 for rank in range(4)}
    sizes = collections.Counter(each["value"] for each in outcome.reports("size"))
    assert set(sizes) == {3, 4}


@on_ranks(ranks=2, flags=["--min-ranks", 1])
def test_a_loader_that_cannot_be_dealt_is_refused_if_the_job_may_shrink(world):
    assert "cannot be dealt" in str(raised(standfast.protect().steps, range(3), epochs=1))


def read_a_list(world, length, state):
    for _ in standfast.protect(state=state).steps(range(length), total=2):
        pass


def test_a_rerun_with_another_loader_or_without_its_state_is_refused(tmp_path):
    rerun = functools.partial(run, read_a_list, ranks=1, flags=["--checkpoint-dir", tmp_path])
    rerun(3, {}).succeeded()
    assert "the loader has 4 batches, but had 3" in rerun(4, {}).stderr
    assert "state was saved, but is not protected here" in rerun(3, None).stderr


@on_ranks(ranks=3)
def test_a_rank_that_was_absent_catches_up_with_the_first_that_was_not(world):
    buffers, private = np.full(2, world.rank), np.full(2, world.rank)
    own = Keeper({"buffers": buffers, "private": private}, [NumpyArrays()], lambda _: None)
    catch_up(world, own, ["buffers"], index=[3, 8, 8][world.rank])
    assert (buffers[0], private[0]) == ([1, 1, 2][world.rank], world.rank)


@on_ranks()
def test_bad_declarations_are_refused_by_protect(world):
    def refusal(**keywords):
        return str(raised(standfast.protect, **keywords))

    x = np.zeros(1)
    assert "3 copies" in refusal(x=x, replicas=3)
    assert "shift of 3" in refusal(x=x, replicas=2, shift=3)
    assert '"x" gives rank 3 no shard' in refusal(x=standfast.Replicated(x, holders=[[0, 1], [2]]))
    assert "lists of ranks" in refusal(holders=[0, 1])
    assert "verify_every must be a whole number" in refusal(verify_every=-1)
    assert "standfast.Phases" in refusal(phases={})
    huge = np.lib.stride_tricks.as_strided(np.zeros(1, "u1"), [2**46], [1])
    assert "snapshot" in refusal(x=standfast.Sharded(huge))
    assert "outside the steps() loop" in str(raised(standfast.protect().report, "link"))
    assert "one of link" in str(raised(standfast.protect().report, "process"))


@on_ranks()
def test_only_the_holders_of_a_shard_are_compared(world):
    mine = np.full(3, world.rank % 2)
    with pytest.raises(standfast.Mismatch, match="rank 3's differs from rank 1's"):
        for step in standfast.protect(mine=mine, replicas=2).steps(total=5):
            with step:
                mine += (world.rank, step.index) == (3, 2)
    assert step.index == 3
