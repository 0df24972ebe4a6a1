"""Real launchers on one host whose only network is loopback."""

import os
import signal

import pytest
from launchers import (
    MPIRUN,
    ON_ONE_HOST,
    PROGRAM,
    SCRIPT,
    TORCHRUN,
    agents,
    assert_blamed,
    assert_one_job,
)
from own_hosts import Launch
from real_jobs import BUILD, HEALTHY, PROTECTED, one_error
from replica_jobs import REPLICAS
from steering import PACED, Helm

QUICK = ["mpirun", "mpich", "srun", "srun-pmix"]


@pytest.mark.parametrize("launcher", QUICK)
def test_two_jobs_at_once_keep_apart_and_leave_nothing(host, tmp_path, launcher):
    jobs = {size: Launch(host, tmp_path / str(size)) for size in (3, 4)}
    for size, job in jobs.items():
        job.start(*ON_ONE_HOST[launcher], size, *PROGRAM, "late=2").reported("joined", size - 1)
    assert len(agents(host)) == 2
    for job in jobs.values():
        job.open_gate("come")
    for size, job in jobs.items():
        assert_one_job(job.finish().succeeded(), "a" * size)
        assert job.so_far().stderr == ""
    assert len({job.so_far().by_rank("joined")[0]["job"][0] for job in jobs.values()}) == 2


def test_a_misspelt_variable_is_named_once(host, tmp_path):
    job = Launch(host, tmp_path, timout=5).start(*ON_ONE_HOST["mpirun"], 3, HEALTHY, "pipelined")
    (warning,) = job.finish().succeeded().stderr.splitlines()
    assert warning.endswith("did you mean STANDFAST_TIMEOUT?")


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("launcher", ["mpirun", "srun", "srun-pmix"])
def test_the_survivors_of_a_killed_rank_are_told_and_end_by_themselves(
    host, tmp_path, launcher, victim
):
    # Slurm would kill them, had the victim still been connected to PMIx.
    command = (
        (*MPIRUN, "--enable-recovery", "-n") if launcher == "mpirun" else ON_ONE_HOST[launcher]
    )
    job = Launch(host, tmp_path, events="events")
    outcome = job.start(*command, 4, *PROGRAM, f"victim={victim}").finish()
    assert_one_job(outcome, "aaaa")
    assert_blamed(outcome, victim)
    assert [event["rank"] for event in outcome.events("fault")] == [victim]
    assert "CANCELLED" not in outcome.stderr


def test_torchrun_starts_the_job_again_after_a_killed_rank(host, tmp_path):
    words = (*TORCHRUN, "--standalone", "--max-restarts=1", "--nproc-per-node=3", *PROGRAM)
    # torchrun's own variables are not settings of the agent.
    job = Launch(host, tmp_path).start(*words, "victim=0", env={"PET_RDZV_ENDPOINT": "localhost:0"})
    outcome = job.finish().succeeded()
    assert_blamed(outcome, 0)
    assert [report["value"] for report in outcome.reports("total")] == [6] * 6
    assert sorted(report["rank"] for report in outcome.reports("done")) == [0, 1, 2]


@pytest.mark.parametrize("launcher", ["torchrun", "mpirun", "srun"])
def test_pytorch_needs_only_the_name_of_the_backend(host, tmp_path, launcher):
    outcome = Launch(host, tmp_path).start(*ON_ONE_HOST[launcher], 2, *PROGRAM, "torch=1").finish()
    assert outcome.succeeded().by_rank("torch") == {0: [0, 2, 3], 1: [1, 2, 3]}


def test_cpp_programs_run_one_after_another_in_one_step(host, tmp_path):
    script = f"for turn in 1 2 3; do {HEALTHY} results count=5 || exit; done"
    outcome = Launch(host, tmp_path).start("srun", "-n3", "sh", "-c", script).finish()
    assert len(outcome.succeeded().reports("done")) == 9


def test_a_process_joins_only_once(host, tmp_path):
    outcome = Launch(host, tmp_path).start("srun", "-n2", HEALTHY, "twice").finish().succeeded()
    errors = outcome.by_rank("again")
    assert sorted(errors) == [0, 1]
    assert None not in errors.values()


@pytest.mark.parametrize("launcher", ["mpirun", "srun-pmix"])
def test_one_rank_is_a_world_of_one(host, tmp_path, launcher):
    job = Launch(host, tmp_path).start(*ON_ONE_HOST[launcher], 1, HEALTHY, "results", "count=5")
    assert job.finish().succeeded().by_rank("done") == {0: 0}


def test_a_frozen_rank_is_found_within_the_heartbeat_timeout_that_is_set(host, tmp_path):
    job = Launch(host, tmp_path, heartbeat_timeout="1s")
    outcome = job.start("srun", "-n3", *PROGRAM, "victim=1", "signal=SIGSTOP").finish()
    assert_blamed(outcome, 1, "is frozen: no heartbeat for 1 s")
    assert "standfast: rank 1 (host a" in outcome.stderr


def test_a_protected_loop_runs_but_no_rank_is_replaced(host, tmp_path):
    whole = Launch(host, tmp_path / "whole").start("srun", "-n3", *PROGRAM, "loop=10").finish()
    assert whole.succeeded().by_rank("trained") == dict.fromkeys(range(3), 45 * 6)

    job = Launch(host, tmp_path, inject="kill:rank=1,step=4", spares=2)
    outcome = job.start("srun", "-n3", *PROGRAM, "loop=10").finish()
    error = one_error(outcome, "error", [0, 2])
    assert error["ranks"] == [1]
    assert "only `standfast run` can start a replacement" in error["text"]
    assert len(outcome.reports("started")) == 3


@pytest.mark.parametrize("settings", [{}, {"name": "mine"}], ids=["unnamed", "named"])
def test_ctl_and_an_orchestrator_reach_the_agent(host, tmp_path, settings):
    scripted = BUILD / "tests" / "jobs" / "scripted_orchestrator"
    job = Launch(host, tmp_path, orchestrator=f"sh -c '{scripted} 2>heard'", **settings)
    job.start("srun", "-n3", PROTECTED, *PACED)
    name = settings.get("name", "protected")
    helm = Helm(job, name, via=host.hosts[0].enter)
    assert helm("pause").startswith("paused before step")
    assert "standfast run" in helm("migrate", "--rank", 1, status=1)
    helm("continue")
    assert len(helm.finish().succeeded().by_rank("bits")) == 3
    heard = (tmp_path / "heard").read_text().splitlines()
    assert heard == [f"orchestrator registered {name}", "orchestrator ended 0"]


def test_ranks_that_end_before_init_are_named_even_if_one_is_the_lowest(host, tmp_path):
    outcome = Launch(host, tmp_path).start("srun", "-n4", *PROGRAM, "absent=0").finish()
    error = one_error(outcome, "error", [1, 2, 3])
    assert (error["kind"], error["ranks"]) == ("PeerFailed", [0])
    assert "ended before it joined" in error["text"]


def test_a_rank_that_is_killed_before_init_is_named(host, tmp_path):
    job = Launch(host, tmp_path, events="events").start("srun", "-n3", *PROGRAM, "late=1")
    job.reported("joined", 2)
    pid = job.reported("started", 3)[1]
    job.until(lambda seen: pid in [event["pid"] for event in seen.events("started")])
    os.kill(pid, signal.SIGKILL)
    error = one_error(job.finish(), "error", [0, 2])
    assert f"rank 1 (host a, pid {pid}) was killed by SIGKILL" in error["text"]


@pytest.mark.parametrize("launcher", ["mpirun", "mpich"])
def test_the_agent_ends_when_the_launcher_ends_a_job_that_is_still_forming(
    host, tmp_path, launcher
):
    job = Launch(host, tmp_path).start(*ON_ONE_HOST[launcher], 3, *PROGRAM, "late=2")
    job.reported("joined", 2)
    job.commands[0].terminate()
    assert not job.finish().reports("total")


def test_the_agent_is_out_of_reach_of_signals_and_holds_nothing_of_a_rank_that_has_gone(
    host, tmp_path
):
    job = Launch(host, tmp_path).start("srun", "-n2", *PROGRAM, "hold=1")
    pids = job.reported("joined", 2)
    (agent,) = agents(host)
    theirs = {os.readlink(f"/proc/{pids[0]}/fd/{fd}") for fd in (0, 1, 2)} - {"/dev/null"}

    def held():
        folder = f"/proc/{agent}/fd"
        return {os.path.realpath(f"{folder}/{fd}").rpartition("/")[2] for fd in os.listdir(folder)}

    assert theirs & held()
    for number in (signal.SIGUSR1, signal.SIGTERM):  # Slurm signals every process of a step.
        os.kill(agent, number)
    os.kill(pids[0], signal.SIGKILL)
    job.until(lambda _: not theirs & held())
    job.open_gate("go")
    assert_blamed(job.finish(), 0)


def test_the_wait_for_the_agent_has_a_deadline(host, tmp_path):
    job = Launch(host, tmp_path, join_timeout="200ms").start("srun", "-n2", *PROGRAM, "late=0")
    job.reported("error", 1)
    error = job.so_far().by_rank("error")[1]
    assert error["kind"] == "Timeout"
    assert "waited 200 ms for rank 0 to call init" in error["text"]
    job.commands[0].terminate()
    job.finish()


def test_a_setting_that_the_agent_refuses_is_the_error_of_init(host, tmp_path):
    job = Launch(host, tmp_path, timeout="soon").start("srun", "-n2", *PROGRAM)
    error = one_error(job.finish(), "error", [0, 1])
    assert "cannot start the agent: --timeout: " in error["text"]
    assert "soon" in error["text"]


@pytest.mark.parametrize("launcher", ["mpirun", "srun-pmix"])
def test_one_host_needs_no_libpmix(host, tmp_path, launcher):
    job = Launch(host, tmp_path, pmix_library=tmp_path / "missing.so")
    assert_one_job(job.start(*ON_ONE_HOST[launcher], 2, *PROGRAM).finish().succeeded(), "aa")


def test_srun_gives_standfast_run_its_ranks_and_a_killed_one_is_replaced(host, tmp_path):
    job = Launch(host, tmp_path, inject="kill:rank=2,step=4", events="events", spares=0)
    outcome = job.start("srun", "-c3", "standfast", "run", SCRIPT, "loop=10").finish()
    assert outcome.succeeded().by_rank("trained") == dict.fromkeys(range(3), 45 * 6)
    assert [event["rank"] for event in outcome.events("replaced")] == [2]


def test_each_task_of_srun_is_a_host_of_one_job(host, tmp_path):
    job = Launch(host, tmp_path).start("srun", "-n2", "-c2", "standfast", "run", SCRIPT, "victim=3")
    outcome = job.finish()
    assert outcome.by_rank("total") == dict.fromkeys(range(4), 10)
    assert_blamed(outcome, 3)


def test_flags_of_run_come_before_what_slurm_gives(host, tmp_path):
    words = ("srun", "-n2", "-c3", "standfast", "run", "--standalone", "-n2", SCRIPT)
    outcome = Launch(host, tmp_path).start(*words).finish().succeeded()
    assert [report["value"] for report in outcome.reports("total")] == [3] * 4


def test_sigterm_to_torchrun_has_the_job_dumped(host, tmp_path):
    folder = tmp_path / "saved"
    job = Launch(host, tmp_path, checkpoint_dir=folder, events="events")
    job.start(*ON_ONE_HOST["torchrun"], 2, REPLICAS, "steps=1000000", "delay=10", "phases=0")
    job.reported("committed", 2)
    job.commands[0].terminate()
    outcome = job.finish()
    step = max(report["value"] for report in outcome.reports("committed")) + 1
    assert f"the job was saved before step {step}" in one_error(outcome, "outcome", [0, 1])["text"]
    assert list(folder.glob(f"view-*-step-{step:09}"))
