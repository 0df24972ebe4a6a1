"""Real launchers across hosts that are network namespaces."""

import signal
import sys
from pathlib import Path

import pytest
from launchers import OPEN_MPI, PROGRAM, SCRIPT, TORCHRUN, agents, assert_blamed, assert_one_job
from own_hosts import Launch
from real_jobs import one_error, proc, send, state_of

DEPLOY = Path(__file__).parents[2] / "deploy"
SRUN = ("srun", "--nodes=3", "--ntasks-per-node=2", "--distribution=cyclic")


def remote_shell(cluster):
    """Stands in for ssh: it runs a command on another of the cluster's hosts."""
    cases = [f'{host.name}) exec {" ".join(host.enter)} sh -c "$*";;' for host in cluster.hosts]
    path = cluster.folder / "remote-shell"
    lines = ["#!/bin/sh", 'while [ "${1#-}" != "$1" ]; do shift; done', "host=$1", "shift"]
    path.write_text("\n".join([*lines, "case $host in", *cases, "esac\n"]))
    path.chmod(0o755)
    return path


def threads_of(pid):
    return [proc(task.name, "comm") for task in Path(f"/proc/{pid}/task").iterdir()]


def mpirun(cluster, *flags):
    places = ("--host", "a:2,b:2", "--map-by", "node", "-n", 4)
    return (*OPEN_MPI, "--mca", "plm_rsh_agent", remote_shell(cluster), *places, *flags)


@pytest.mark.parametrize(("flags", "victim"), [((), 0), (("--mpi=pmix",), 4)])
def test_srun_with_ranks_dealt_round_the_nodes(hosts, tmp_path, flags, victim):
    outcome = Launch(hosts, tmp_path).start(*SRUN, *flags, *PROGRAM, f"victim={victim}").finish()
    assert_one_job(outcome, "abcabc")
    assert_blamed(outcome, victim)


def test_a_node_whose_ranks_have_ended_does_not_end_the_others(hosts, tmp_path):
    job = Launch(hosts, tmp_path).start("srun", "--nodes=3", *PROGRAM, "victim=0")
    assert_blamed(job.finish(), 0)


def test_mpirun_exchanges_addresses_through_pmix(hosts, tmp_path):
    job = Launch(hosts, tmp_path).start(*mpirun(hosts, "--enable-recovery"), *PROGRAM, "victim=1")
    # Across hosts, mpirun 4.1 itself never exits once it has outlived a rank, whatever the program.
    job.reported("error", 3)
    job.until(lambda _: not agents(hosts))
    outcome = job.so_far()
    assert_one_job(outcome, "abab")
    assert_blamed(outcome, 1)


def test_mpirun_across_hosts_says_that_it_needs_libpmix(hosts, tmp_path):
    command = mpirun(hosts, "-x", "STANDFAST_PMIX_LIBRARY=/missing.so")
    error = one_error(Launch(hosts, tmp_path).start(*command, *PROGRAM).finish(), "error", range(4))
    assert "only through PMIx, but libpmix cannot be loaded: /missing.so" in error["text"]


def test_the_exchange_through_pmix_has_a_deadline(hosts, tmp_path):
    job = Launch(hosts, tmp_path, join_timeout="300ms")
    job.start("srun", "--nodes=2", "--mpi=pmix", *PROGRAM, "late=1").reported("error", 1)
    assert "300 ms for all ranks to reach the exchange" in job.so_far().by_rank("error")[0]["text"]
    job.commands[0].terminate()
    job.finish()


def test_a_host_that_never_comes_is_an_error_of_init_on_the_others(hosts, tmp_path):
    job = Launch(hosts, tmp_path, join_timeout="3s")
    job.start("srun", "--nodes=2", *PROGRAM, "absent=1")
    assert "did not start within 3 s: 1 of 2" in one_error(job.finish(), "error", [0])["text"]


def test_an_agent_does_not_outwait_its_own_ranks(hosts, tmp_path):
    job = Launch(hosts, tmp_path, events="events").start("srun", "--nodes=2", *PROGRAM, "absent=1")
    pid = job.reported("started", 2)[0]
    job.until(lambda _: "sf-heartbeat\n" in threads_of(pid))  # It has reached its agent.
    send(pid, signal.SIGKILL)
    assert "while they waited for the other hosts" in job.finish().events("exit")[0]["reason"]


def test_mpich_across_hosts_is_refused(hosts, tmp_path):
    flags = ("-launcher", "rsh", "-launcher-exec", remote_shell(hosts), "-hosts", "a,b", "-n", 2)
    outcome = Launch(hosts, tmp_path).start("mpiexec.mpich", *flags, *PROGRAM).finish()
    assert "on one host only" in one_error(outcome, "error", [0, 1])["text"]


def test_two_torchruns_make_one_job_and_make_it_again_after_a_killed_rank(hosts, tmp_path):
    job = Launch(hosts, tmp_path)
    for host, ranks in enumerate((1, 2)):
        flags = ("--nnodes=2", f"--node-rank={host}", "--master-addr=a", "--max-restarts=1")
        words = (*TORCHRUN, *flags, f"--nproc-per-node={ranks}", *PROGRAM, "victim=2", "status=1")
        job.start(*words, host=host)
    outcome = job.finish().succeeded()
    assert_one_job(outcome, "abb")
    assert_blamed(outcome, 2)
    assert sorted(report["rank"] for report in outcome.reports("done")) == [0, 1, 2]


def test_pytorch_ranks_that_are_started_by_hand(hosts, tmp_path):
    job = Launch(hosts, tmp_path, events="events")
    for rank in range(2):
        place = {"RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": "a", "MASTER_PORT": 29500}
        shell = {"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1}  # srun --pty
        job.start(sys.executable, SCRIPT, "torch=1", host=rank, env=place | shell)
    outcome = job.finish().succeeded()
    assert outcome.by_rank("torch") == {0: [0, 2, 3], 1: [1, 2, 3]}
    assert {event["host"] for event in outcome.events("host_joined")} == {"a", "b"}


def test_srun_standfast_run_needs_no_flag(hosts, tmp_path):
    job = Launch(hosts, tmp_path).start("srun", "--nodes=3", "-c2", "standfast", "run", SCRIPT)
    assert_one_job(job.finish().succeeded(), "aabbcc")


def test_ranks_outlive_the_quorum_of_their_agent(hosts, tmp_path):
    """With cgroups, Slurm kills what is left on a node once the node's tasks have exited."""
    job = Launch(hosts, tmp_path, heartbeat_timeout="1s")
    pids = job.start("srun", "--nodes=2", *PROGRAM, "linger=1").reported("done", 2)
    job.until(lambda _: not state_of(pids[0]))
    (agent,) = agents(hosts.hosts[0])
    send(agent, signal.SIGKILL)
    job.until(lambda _: not agents(hosts.hosts[1]))
    job.open_gate("go")
    error = job.finish().succeeded().by_rank("error")[1]
    assert error["kind"] == "Excluded"
    assert "quorum" in error["text"]


def test_the_sbatch_script_outlives_its_first_node(hosts, tmp_path):
    # `sbatch --wait` would look only every few seconds.
    script = tmp_path / "job.sh"
    script.write_text(f'#!/bin/sh\nsh {DEPLOY / "train.sbatch"} "$@"\necho status $? >&2\n')
    flags = ("--nodes=4", "--ntasks-per-node=1", "--cpus-per-task=1", "-oout", "-eerr")
    job = Launch(hosts, tmp_path, heartbeat_timeout="1s", spares=0)
    job.start("sbatch", "-Q", *flags, script, SCRIPT, "loop=10", "hold=1")
    job.reported("halfway", 3)
    for pid in hosts.hosts[0].processes():
        if "standfast\0run\0" in proc(pid, "cmdline"):
            send(pid, signal.SIGKILL)
    job.open_gate("go")
    job.until(lambda seen: "\nstatus " in seen.stderr)
    outcome = job.finish()
    assert outcome.stderr.endswith("\nstatus 0\n")
    assert outcome.by_rank("trained") == dict.fromkeys(range(3), 45 * 6)
    assert outcome.by_rank("halfway") == {0: "d", 1: "b", 2: "c"}
