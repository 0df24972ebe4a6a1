"""`job.after`, without PyTorch."""

import os
import random
import signal

import numpy as np
import pytest
from python_jobs import on_ranks, raised, report, run

import standfast


class Plateau:
    """Halves the rate at every evaluation, so that one too many or too few shows."""

    rate = 1.0

    def state_dict(self):
        return {"rate": self.rate}

    def load_state_dict(self, saved):
        self.rate = saved["rate"]


def train(world, die_in=(), stop_after=None):
    random.seed(world.rank)
    weights, plateau, state = np.zeros(4), Plateau(), {"metrics": [], "saved": []}
    job = standfast.protect(weights=weights, plateau=plateau, state=state)

    def evaluate(step):
        plateau.rate /= 2
        metric = np.array([weights.sum() + random.random()])
        if [world.rank, step.index] in die_in and not standfast.replaced():
            os.kill(os.getpid(), signal.SIGKILL)
        world.allreduce(metric)
        assert np.isfinite(metric).all() and step.committed
        state["metrics"].append([step.index, step.epoch, step.last, metric.item()])
        if step.epoch == stop_after and world.rank == 1:
            job.stop()

    def save(step):
        report("saved", step.index)
        state["saved"].append(step.index)

    job.after(evaluate, every="epoch")
    job.after(save, every=4)
    for step, batch in job.steps([1.0, 2.0, 3.0], total=10):
        with step:
            gradient = np.full(4, batch * random.random())
            world.allreduce(gradient)
            weights += plateau.rate * gradient
    report("final", {"weights": weights.tolist(), "rate": plateau.rate, **state})


@pytest.fixture(scope="module")
def clean():
    return run(train, ranks=3).succeeded().by_rank("final")


def test_it_runs_when_due_and_after_the_last_step(clean):
    places = [metric[:3] for metric in clean[0]["metrics"]]
    assert places == [[2, 0, True], [5, 1, True], [8, 2, True], [9, 3, True]]
    assert clean[0]["saved"] == [3, 7, 9]


def test_a_kill_in_it_runs_it_again_on_all_ranks(clean):
    outcome = run(train, [[0, 2], [2, 9]], ranks=3, inject=["kill:rank=1,step=7,at=after"])
    assert outcome.succeeded().by_rank("final") == clean
    assert [event["rank"] for event in outcome.events("replaced")] == [0, 1, 2]
    assert "warning" not in outcome.stderr and "Traceback" not in outcome.stderr


def test_a_kill_after_its_commit_does_not(clean):
    outcome = run(train, ranks=3, inject=["kill:rank=0,step=4", "kill:rank=1,step=8,at=collective"])
    assert outcome.succeeded().by_rank("final") == clean
    assert [each["value"] for each in outcome.reports("saved") if each["rank"] == 2] == [3, 7, 9]


def test_a_stop_in_it_ends_the_loop_there_and_the_other_functions_run():
    final = run(train, [[1, 5]], 1, ranks=2).succeeded().by_rank("final")[0]
    assert [metric[0] for metric in final["metrics"]] == [2, 5] and final["saved"] == [3, 5]


@pytest.mark.parametrize("how", ["periodic", "dump"])
def test_a_resumed_job_runs_just_those_that_are_left(clean, tmp_path, how):
    """The periodic checkpoint is from before step 5's evaluation, and the dump from after it."""
    flags = ["--checkpoint-dir", tmp_path, "--checkpoint-every", 6 if how == "periodic" else 0]
    if how == "periodic":
        run(train, ranks=3, flags=flags).succeeded()
        max(tmp_path.glob("view-*")).rename(tmp_path / "the last")
    else:
        ended = run(
            train, ranks=3, flags=[*flags, "--max-restarts", 0], inject=["kill:rank=1,step=6"]
        )
        assert "saved before step 6" in ended.stderr
    outcome = run(train, ranks=3, flags=flags).succeeded()
    assert [event["step"] for event in outcome.events("resumed")] == [6]
    assert outcome.by_rank("final") == clean


def raise_in_it(world):
    job = standfast.protect(weights=np.zeros(1))
    job.after(lambda step: world.rank == 1 and 1 / 0, every=2)
    for _ in job.steps(total=5):
        pass


def test_a_bug_in_it_ends_the_job_the_third_time():
    outcome = run(raise_in_it, ranks=2)
    assert outcome.status != 0 and len(outcome.events("fault")) >= 3
    assert "ZeroDivisionError" in outcome.events("exit")[0]["reason"]


@on_ranks(ranks=1)
def test_bad_arguments(world):
    job = standfast.protect(weights=np.zeros(1))
    for every, cause in [(0, "1 or more"), (1.5, "whole number"), ("epochs", '"epoch"')]:
        assert cause in str(raised(job.after, print, every=every))
    assert "function" in str(raised(job.after, None))
    for _ in job.steps(total=1):
        assert "before" in str(raised(job.after, print))


def evaluate_without_a_loader(world):
    job = standfast.protect(weights=np.zeros(1))
    job.after(print, every="epoch")
    list(job.steps(total=1))


def test_epochs_need_a_loader():
    assert "needs a loader" in run(evaluate_without_a_loader, ranks=1).stderr
