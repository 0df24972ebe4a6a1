"""The command lines of the launchers, and what their jobs must report."""

import sys
from pathlib import Path

from real_jobs import one_error, proc

SCRIPT = Path(__file__).with_name("launched_rank.py")
PROGRAM = (sys.executable, SCRIPT)

TORCHRUN = (sys.executable, "-m", "torch.distributed.run", "--no-python")
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")
# Open MPI leaves loopback out unless it is named.
MPIRUN = (*OPEN_MPI, "--mca", "oob_tcp_if_include", "lo")

# Each is followed by the number of ranks.
ON_ONE_HOST = {
    "torchrun": (*TORCHRUN, "--standalone", "--nproc-per-node"),
    "mpirun": (*MPIRUN, "-n"),
    "mpich": ("mpiexec.mpich", "-n"),
    "srun": ("srun", "-n"),
    "srun-pmix": ("srun", "--mpi=pmix", "-n"),
}


def agents(place):
    return [pid for pid in place.processes() if "\0--adopt\0" in proc(pid, "cmdline")]


def assert_one_job(outcome, layout):
    """`layout` has a letter for each rank: the name of its host."""
    places = outcome.by_rank("joined")
    size = len(layout)
    assert sorted(places) == list(range(size)), outcome
    for rank, host in enumerate(layout):
        assert places[rank] == {
            "rank": rank,
            "size": size,
            "host": host,
            "LOCAL_RANK": layout[:rank].count(host),
            "LOCAL_WORLD_SIZE": layout.count(host),
            "job": [places[0]["job"][0]] * 2,
        }
    assert outcome.by_rank("total") == dict.fromkeys(range(size), size * (size + 1) // 2), outcome


def assert_blamed(outcome, victim, cause="was killed by SIGKILL"):
    """Every other rank has got the one error, which names the victim."""
    places = outcome.reports("joined")
    first = next(place for place in places if place["rank"] == victim)
    others = {place["rank"] for place in places} - {victim}
    error = one_error(outcome, "error", others)
    assert (error["kind"], error["ranks"]) == ("PeerFailed", [victim])
    name = f"rank {victim} (host {first['value']['host']}, pid {first['pid']})"
    assert f"{name} {cause}" in error["text"]
