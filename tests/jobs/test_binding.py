"""Ranks get cores of their own when they fit, unless the user has decided."""

import os

import pytest
from real_jobs import FAULTY, PROTECTED, Job, run

CORES = set(sorted(os.sched_getaffinity(0))[:2])
ON_TWO = ("taskset", "-c", ",".join(map(str, CORES)))
APART = [{min(CORES)}, {max(CORES)}]

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def cores_of(pid):
    """Those of all its threads, which must be the same."""
    threads = os.listdir(f"/proc/{pid}/task")
    (cores,) = {frozenset(os.sched_getaffinity(int(thread))) for thread in threads}
    return cores


def bindings(*wrapper, ranks=2, **options):
    with Job(*wrapper, FAULTY, "meet", "linger=1", ranks=ranks, via=ON_TWO, **options) as job:
        pids = job.reported("first", ranks)
        return [cores_of(pids[rank]) for rank in range(ranks)]


def test_ranks_that_fit_are_bound_with_all_their_threads():
    assert bindings() == APART


@pytest.mark.parametrize(
    "options",
    [
        {"ranks": 3},
        {"ranks": 1},
        {"flags": ["--bind-to", "none"]},
        {"env": {"STANDFAST_BIND_TO": "none"}},
        {"env": {"OMP_NUM_THREADS": "2"}},
    ],
    ids=str,
)
def test_otherwise_they_keep_all_cores(options):
    assert bindings(**options) == [CORES] * options.get("ranks", 2)


def test_a_users_own_binding_stays():
    assert bindings("taskset", "-c", max(CORES)) == [{max(CORES)}] * 2


def test_a_spare_takes_the_cores_of_the_rank_that_it_replaces():
    options = {"ranks": 2, "via": ON_TWO, "flags": ["--spares", 1]}
    with Job(PROTECTED, "paced", inject=["kill:rank=1,step=0"], **options) as job:
        job.open_gate("go0")
        job.events("recovered")
        assert cores_of(job.events("replaced")[0]["pid"]) == APART[1]


def test_another_word_is_refused():
    outcome = run("true", flags=["--bind-to", "socket"])
    assert outcome.status != 0
    assert "--bind-to takes core or none, not 'socket'" in outcome.stderr
