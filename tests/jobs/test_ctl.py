"""Each verb of `standfast ctl` on a running job, which ends with the bits of one left alone."""

import collections
import contextlib
import functools
import os
import signal
import subprocess

import pytest
from clusters import Cluster
from real_jobs import FAULTY, PROTECTED, Job, run, send, state_of, until
from replica_jobs import REPLICAS
from steering import PACED, STEPS, Helm, ctl, unique_name

SMALL = "count=10"
DUMPED = 75


@functools.cache
def clean_bits():
    return run(PROTECTED, f"steps={STEPS}", SMALL).succeeded().by_rank("bits")


@contextlib.contextmanager
def steered(*flags, kind=Job, program=(PROTECTED, SMALL), **options):
    name = unique_name()
    with kind(*program, *PACED, flags=["--name", name, *flags], **options) as job:
        if kind is Cluster:
            job.assembled()
        yield job, Helm(job, name)


def commits(outcome):
    return collections.Counter((r["rank"], r["value"]) for r in outcome.reports("committed"))


def each_once(steps):
    return {(rank, step): 1 for rank in range(4) for step in range(steps)}


def check_undisturbed(outcome, moved=()):
    """No step was lost or taken twice, and only the `moved` ranks have changed their processes."""
    assert outcome.succeeded().by_rank("bits") == clean_bits()
    assert commits(outcome) == each_once(STEPS)
    first, last = ({r["rank"]: r["pid"] for r in outcome.reports(t)} for t in ("original", "bits"))
    assert [rank for rank in range(4) if first[rank] != last[rank]] == list(moved)
    return outcome


def pause(job, helm):
    """Returns the step before which the ranks hold, with every gate open."""
    answer = helm("pause")
    step = job.events("paused")[-1]["step"]
    assert answer == f"paused before step {step}"
    helm.release()
    job.until(lambda seen: commits(seen) == each_once(step))
    return step


def test_a_pause_outlasts_the_timeout():
    with steered("--timeout", "3s") as (job, helm):
        step = pause(job, helm)
        assert helm("pause").endswith(f"before step {step}")
        with pytest.raises(subprocess.TimeoutExpired):
            job.launcher.wait(3.5)
        assert commits(job.so_far()) == each_once(step)
        assert helm("continue") == "the job goes on"
        outcome = check_undisturbed(helm.finish())
    assert outcome.events("repair") == outcome.events("warning") == []


def test_a_kill_in_a_pause_is_repaired_and_the_pause_goes_on():
    with steered() as (job, helm):
        step = pause(job, helm)
        send(job.reported("original")[2], signal.SIGKILL)
        assert job.events("repair")[0]["step"] == step
        # With every gate open, a job that had gone on would now be past this step.
        assert helm("migrate", "--rank", 1) == f"moved rank 1 before step {step}"
        assert helm("pause").endswith(f"before step {step}")
        assert commits(job.so_far()) == each_once(step)
        helm("continue")
        check_undisturbed(helm.finish(), moved=[1, 2])


@pytest.mark.parametrize(
    ("words", "moved"),
    [(["--rank", 0], [0]), (["--rank", "1,3"], [1, 3]), (["--rank", "0-3"], [0, 1, 2, 3])],
)
def test_a_migration_loses_no_step(words, moved):
    with steered() as (job, helm):
        before = job.reported("original")
        helm("migrate", *words)
        until(lambda: not any(state_of(before[rank]) for rank in moved))
        outcome = check_undisturbed(helm.finish(), moved)
    assert outcome.events("fault") == outcome.events("warning") == []


@pytest.mark.parametrize(("verb", "paused"), [("dump", False), ("dump", True), ("drain", False)])
def test_a_dump_and_a_rerun(tmp_path, verb, paused):
    flags = ["--checkpoint-dir", tmp_path]
    with steered(*flags) as (job, helm):
        if paused:
            pause(job, helm)
        helm(verb)
        first = job.finish()
    assert first.status == DUMPED, first.stderr
    assert commits(first) == each_once(first.events("dumped")[0]["step"])
    second = run(PROTECTED, f"steps={STEPS}", SMALL, flags=flags).succeeded()
    assert second.by_rank("bits") == clean_bits()
    assert commits(first) + commits(second) == each_once(STEPS)


@pytest.mark.parametrize("paused", [False, True])
def test_an_exit_gives_every_rank_an_error(paused):
    with steered() as (job, helm):
        if paused:
            pause(job, helm)
        helm("exit")
        outcome = helm.finish()
    assert outcome.status not in (0, DUMPED)
    errors = outcome.by_rank("outcome")
    assert sorted(errors) == [0, 1, 2, 3]
    assert all("standfast ctl exit" in error["text"] for error in errors.values())


def test_shrink_and_grow_see_every_sample_once():
    samples = 2 * STEPS - 20
    with steered("--min-ranks", 2, program=(REPLICAS, f"samples={samples}")) as (_, helm):
        helm("shrink", "--rank", "0,2")
        assert "--min-ranks" in helm("shrink", "--rank", 1, status=1)
        assert "has shrunk without rank 2" in helm("migrate", "--rank", 2, status=1)
        helm("grow")
        outcome = helm.finish().succeeded()
    assert [event["members"] for event in outcome.events("repair")] == [[1, 3], [0, 1, 2, 3]]
    assert outcome.by_rank("seen") == dict.fromkeys(range(4), [1] * samples)
    assert sorted(report["value"] for report in outcome.reports("sample")) == list(range(samples))


def test_what_cannot_be_done_is_refused_and_changes_nothing():
    with steered() as (_, helm):
        for words, reason in [
            (["dump"], "--checkpoint-dir"),
            (["migrate", "--rank", 4], "rank 4"),
            (["migrate", "--host", "nowhere"], "nowhere"),
            (["migrate"], "no other host has room for ranks 0-3"),
            (["drain", "--host", "nowhere"], "nowhere"),
            (["shrink", "--rank", 1], "--min-ranks"),
            (["grow"], "the job has all its ranks"),
        ]:
            answer = helm(*words, status=1)
            assert answer.startswith(f"{words[0]} failed: ")
            assert reason in answer
        assert check_undisturbed(helm.finish()).events("repair") == []


def test_a_job_with_no_protected_loop_can_only_be_ended():
    name = unique_name()
    with Job(FAULTY, "scattered", flags=["--name", name, "--grace", "100ms"]) as job:
        job.reported("placed")
        assert "protected loop" in ctl("pause", "--name", name, status=1)
        ctl("exit", "--name", name)
        assert job.finish().status != 0


def test_two_hosts_hold_together_and_one_is_drained_to_a_standby():
    with steered(kind=Cluster, standbys=1) as (cluster, helm):
        first, _, standby = cluster.hosts
        assert "could be any of" in helm("drain", "--host", os.uname().nodename, status=1)
        helm("pause")
        helm("continue")
        helm("drain", "--host", first.agent())
        first.finish()
        cluster.lost.append(first)
        outcome = check_undisturbed(helm.finish(), moved=[0, 1])
        assert sorted(standby.so_far().by_rank("bits")) == [0, 1]
    assert outcome.events("fault") == []


def test_a_host_that_was_migrated_off_can_take_ranks_again():
    with steered(kind=Cluster, standbys=1) as (cluster, helm):
        _, second, standby = cluster.hosts
        helm("migrate", "--host", second.agent())
        assert sorted(standby.reported("replacement", 2)) == [2, 3]
        helm("migrate", "--host", standby.agent())
        check_undisturbed(helm.finish(), moved=[2, 3])
        assert sorted(second.so_far().by_rank("bits")) == [2, 3]


def test_two_hosts_dump_together(tmp_path):
    flags = ["--checkpoint-dir", tmp_path]
    with steered(*flags, kind=Cluster) as (cluster, helm):
        helm("dump")
        assert cluster.finish().status == DUMPED
    rerun = run(PROTECTED, f"steps={STEPS}", SMALL, flags=flags).succeeded()
    assert rerun.by_rank("bits") == clean_bits()
