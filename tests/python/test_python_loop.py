"""The protected loop with NumPy alone."""

import functools
import hashlib
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from python_jobs import DEADLINE, await_spares, die_inside, on_ranks, raised, report, run

import standfast

SPARE = ["--spares", "1"]


class Shuffled:
    """A loader that knows nothing of Standfast, and draws from the global generators."""

    def __len__(self):
        return 5

    def __iter__(self):
        for number in np.random.permutation(5):
            yield number + random.random()


class Schedule:
    rate = 0.1

    def state_dict(self):
        return {"rate": self.rate}

    def load_state_dict(self, saved):
        self.rate = saved["rate"]


def descend(world):
    """Updates one array before the commit and one, a strided view, after it."""
    random.seed(world.rank)
    np.random.seed(world.rank)
    offset = np.array([random.random()])
    world.allreduce(offset)
    early, late, schedule = np.zeros(50), np.zeros((50, 2))[:, 0], Schedule()
    noise = np.random.default_rng(world.rank)
    history = []
    state = {"history": history, "sum": 0.0}
    job = standfast.protect(early=early, late=late, schedule=schedule, noise=noise, state=state)
    for step, batch in job.steps(Shuffled(), epochs=3):
        with step:
            schedule.rate *= 0.9
            gradient = noise.normal(size=50) + np.random.rand() + random.random() + batch + offset
            state["sum"] += gradient[0]
            history.append((step.index, step.epoch, step.last, float(batch)))
            world.allreduce(gradient)
            early -= schedule.rate * gradient
        if step.committed:
            late += gradient * early
    assert [entry[:3] for entry in history] == [(i, i // 5, i % 5 == 4) for i in range(15)]
    everything = repr((early.tolist(), late.tolist(), schedule.rate, state, random.random()))
    report("final", hashlib.sha256(everything.encode()).hexdigest())


@functools.cache
def clean_descent():
    return run(descend).succeeded().by_rank("final")


@pytest.mark.parametrize(
    "faults",
    [
        ["kill:rank=0,step=0"],
        ["kill:rank=1,step=7,at=collective"],
        ["kill:rank=2,step=4,at=update"],
        ["kill:rank=3,step=8"],
        ["kill:rank=3,step=14,at=update"],
        ["kill:rank=1,step=6", "kill:rank=0,at=repair"],
    ],
    ids=" and ".join,
)
def test_same_bits_after(faults):
    outcome = run(descend, flags=SPARE, inject=faults).succeeded()
    assert len(outcome.events("replaced")) == len(faults)
    assert outcome.by_rank("final") == clean_descent()
    assert len(set(clean_descent().values())) == 4


def trip_over_held_faults(world):
    for step in standfast.protect().steps(total=5):
        before, after = np.ones(1), np.ones(1)
        with step:
            die_inside(step, index=0, rank=1)
            world.allreduce(before)
            int(before[0])  # Raises on NaN.
            step.commit()
            world.allreduce(after)
        report("step", [step.index, step.committed, step.disturbed, str(after[0])])


def test_a_fault_vetoes_before_the_commit_and_gives_nan_after_it():
    faults = ["kill:rank=2,step=3,at=update"]
    outcome = run(trip_over_held_faults, flags=SPARE, inject=faults).succeeded()
    tries = [each["value"] for each in outcome.reports("step") if each["rank"] == 0]
    assert tries[0] == [0, False, True, "1.0"]
    assert [(index, after) for index, committed, _, after in tries if committed] == [
        (index, "nan" if index == 3 else "4.0") for index in range(5)
    ]
    assert [3, True, True, "nan"] in tries and [4, True, False, "4.0"] in tries


def fail_in_step_3(world, ranks, where, every_time):
    def fail(step, place):
        if step.index == 3 and place == where and world.rank in ranks:  # noqa: SIM102
            if every_time or not standfast.replaced():
                raise ValueError("a bug in the script")

    total = np.zeros(1)
    for step in standfast.protect(total=total).steps(total=6):
        fail(step, "before the block")
        with step:
            fail(step, "in the block")
            x = np.ones(1)
            world.allreduce(x)
            total += x
    assert total[0] == 24


@pytest.mark.parametrize("where", ["in the block", "before the block"])
def test_a_rank_that_raises_once_is_replaced(where):
    outcome = run(fail_in_step_3, [1], where, False, flags=SPARE).succeeded()
    assert [event["rank"] for event in outcome.events("replaced")] == [1]
    assert "ValueError: a bug in the script" in outcome.events("fault")[0]["cause"]


@pytest.mark.parametrize("ranks", [[1], [0, 1, 2, 3]])
def test_a_script_that_always_fails_ends_the_job_with_its_traceback(ranks):
    outcome = run(fail_in_step_3, ranks, "in the block", True, flags=SPARE)
    assert outcome.status != 0 and not outcome.reports("returned")
    assert 'raise ValueError("a bug in the script")' in outcome.stderr
    assert outcome.events("gave_up")


def leave_in_step_2(world, ranks, how):
    for step in standfast.protect().steps(total=6):
        with step:
            world.barrier()
        if step.index == 2 and world.rank in ranks:
            if how == "exit":
                sys.exit(0)
            break
    world.barrier()


@pytest.mark.parametrize("how", ["break", "exit"])
def test_all_ranks_may_leave_the_loop_together(how):
    outcome = run(leave_in_step_2, [0, 1, 2, 3], how).succeeded()
    assert not outcome.events("fault") and not outcome.stderr


def test_a_break_on_some_ranks_is_a_mismatch_that_fails_the_job():
    outcome = run(leave_in_step_2, [1, 2], "break")
    assert outcome.status != 0 and not outcome.events("replaced")
    for rank in (1, 2):
        assert f"standfast.Mismatch: rank {rank} left the loop in step 2" in outcome.stderr
    causes = {event["rank"]: event["cause"] for event in outcome.events("fault")}
    assert "raised Mismatch" in causes[0] and "raised Mismatch" in causes[3]


def break_and_carry_on(world):
    try:
        for step in standfast.protect().steps(total=6):
            with step:
                pass
            if world.rank == 1:
                break
    except standfast.Mismatch:
        assert world.rank == 0


def test_the_rank_that_broke_out_fails_even_if_its_script_ends_well():
    outcome = run(break_and_carry_on, ranks=2)
    assert len(outcome.reports("returned")) == 2 and outcome.status != 0


@on_ranks()
def test_stop_on_one_rank_ends_the_loop_everywhere(world):
    job = standfast.protect()
    seen = []
    for step in job.steps(total=100, start=10):
        with step:
            if world.rank == 3 and step.index == 12:
                job.stop()
        seen.append(step.index)
    assert seen == [10, 11, 12]


@on_ranks()
def test_a_mismatch_in_a_step_is_never_held_back(world):
    with pytest.raises(standfast.Mismatch, match="count"):
        for step in standfast.protect().steps(total=3):
            with step:
                world.allreduce(np.ones(1 + world.rank % 2))
    world.barrier()


@on_ranks()
def test_an_array_that_differs_between_ranks_is_refused(world):
    mine = np.zeros(3)
    with pytest.raises(standfast.Mismatch, match="subdomain") as caught:
        for step in standfast.protect(subdomain=mine).steps(total=3):
            with step:
                mine += world.rank == 2
    assert caught.value.ranks == [2]
    world.barrier()


@on_ranks(ranks=1)
def test_what_cannot_be_repaired_is_refused(world):
    def refusal(call, *arguments, **keywords):
        error = raised(call, *arguments, **keywords)
        assert type(error) is standfast.InvalidArgument
        return str(error)

    assert "count: it is of type int" in refusal(standfast.protect, count=3)
    assert "state['log'][0]" in refusal(standfast.protect, state={"log": [sys.stdout]})
    assert "must be a dict" in refusal(standfast.protect, state=[])
    assert "2 copies" in refusal(standfast.protect, replicas=2)
    job = standfast.protect()
    assert "needs a length" in refusal(job.steps, iter([1]), total=1)
    assert "no batches" in refusal(job.steps, [], total=1)
    assert "either total= or epochs=" in refusal(job.steps, [1])
    assert "needs a loader" in refusal(job.steps, epochs=1)
    assert "whole number" in refusal(job.steps, total=-1)
    assert [batch for _, batch in job.steps("ab", total=3)] == ["a", "b", "a"]
    assert "one steps() loop" in refusal(job.steps, total=1)


def fail_after_the_block(world, when):
    for step in standfast.protect().steps(total=6):
        with step:
            world.barrier()
        if step.committed and step.index == when and world.rank == 0:
            raise FileNotFoundError("nowhere to save")


@pytest.mark.parametrize("when", [2, 5])
def test_an_exception_that_would_not_run_again_fails_the_job(when):
    outcome = run(fail_after_the_block, when)
    assert outcome.status == 1
    assert "FileNotFoundError: nowhere to save" in outcome.stderr.splitlines()[-1]
    assert not outcome.events("repair")


def guard_against_nan(world, how):
    state = {"steps": 0}
    job = standfast.protect(state=state)
    for step in job.steps(total=9):
        with step:
            die_inside(step, index=5, rank=1)
            loss = np.ones(1)
            world.allreduce(loss)
            state["steps"] += 1
            if np.isnan(loss[0]):
                report("guarded")
                job.stop() if how == "stop" else sys.exit(1)
    report("steps", state["steps"])


@pytest.mark.parametrize("how", ["stop", "exit"])
def test_what_a_script_does_about_a_faults_nan_is_undone(how):
    outcome = run(guard_against_nan, how).succeeded()
    assert sorted(outcome.by_rank("guarded")) == [0, 2, 3]
    assert outcome.by_rank("steps") == dict.fromkeys(range(4), 9)
    assert len(outcome.events("fault")) == 1


def raise_once_with_cleanup(world):
    total = np.zeros(1)
    try:
        for step in standfast.protect(total=total).steps(total=4):
            with step:
                if world.rank == 1 and step.index == 2 and not standfast.replaced():
                    raise OSError("a passing fault")
                total += 1
    finally:
        world.barrier()
    report("total", total[0])


def test_the_cleanup_of_a_rank_that_raised_meets_no_one():
    outcome = run(raise_once_with_cleanup).succeeded()
    assert outcome.by_rank("total") == dict.fromkeys(range(4), 4)


def raise_beside_a_thread(world, signal_file):
    if world.rank == 1:
        threading.Thread(target=await_file, args=[signal_file]).start()
        raise ValueError("no data")
    report("error", str(raised(world.barrier)))
    Path(signal_file).touch()


def await_file(name):
    deadline = time.monotonic() + DEADLINE
    while not Path(name).exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def test_others_hear_of_an_exception_while_a_thread_keeps_the_rank_alive(tmp_path):
    outcome = run(raise_beside_a_thread, str(tmp_path / "told"), ranks=2, flags=["--timeout=20"])
    assert outcome.by_rank("error")[0].endswith("raised ValueError: no data")


def freeze_the_nursery(world):
    if not standfast.replaced():
        world.barrier()  # A rank that has not joined has one thread too.
    if world.rank == 0:
        await_spares(1)
        for child in Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split():
            words = Path(f"/proc/{child}/cmdline").read_text()
            threads = len(os.listdir(f"/proc/{child}/task"))
            if "standfast._spares" in words and threads == 1:
                os.kill(int(child), signal.SIGSTOP)
                report("frozen")
    for step in standfast.protect().steps(total=8):
        with step:
            world.barrier()


def test_a_frozen_nursery_gives_way_to_cold_starts():
    faults = ["kill:rank=1,step=1", "kill:rank=1,step=5"]
    flags = [*SPARE, "--heartbeat-timeout=2"]
    outcome = run(freeze_the_nursery, ranks=2, flags=flags, inject=faults).succeeded()
    assert len(outcome.reports("frozen")) == 1
    assert [event["warm"] for event in outcome.events("replaced")] == [True, False]


def keep_words(world):
    words = Schedule()
    words.rate = set("abcdefghijk")  # Its order differs between processes that start afresh.
    report("order", list(words.rate))
    for step in standfast.protect(words=words).steps(total=5):
        with step:
            world.barrier()
            step.commit()
            words.rate.add(f"word {step.index}")
    report("words", sorted(words.rate))


def test_replicas_with_other_hash_seeds_agree_on_a_set(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    outcome = run(keep_words, inject=["kill:rank=1,step=2"], fork=False).succeeded()
    assert len({tuple(each["value"]) for each in outcome.reports("order")}) > 1
    finals = list(outcome.by_rank("words").values())
    assert finals == [finals[0]] * 4 and len(finals[0]) == 16
    assert "warning" not in outcome.stderr
