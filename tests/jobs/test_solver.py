"""The example whose state has no replica ends with the same bits, whatever is killed."""

import functools

import pytest
from clusters import Cluster
from real_jobs import BUILD, QUICK_HEARTBEAT, run

SOLVER = BUILD / "examples" / "solver"


@functools.cache
def clean_output(ranks=4):
    outcome = run(SOLVER, ranks=ranks).succeeded()
    assert outcome.stderr == ""
    return outcome.stdout


@pytest.mark.parametrize("ranks", [1, 4, 5])
def test_it_converges(ranks):
    printed = dict(line.split() for line in clean_output(ranks).splitlines())
    assert 0 < float(printed["residual"]) < 2e-8 and int(printed["hash"]) > 0


@pytest.mark.parametrize("point", ["idle", "send", "recv", "collective", "update"])
@pytest.mark.parametrize(("rank", "step"), [(0, 0), (2, 37), (3, 39), (1, 40)])
def test_a_kill(rank, step, point):
    outcome = run(SOLVER, inject=[f"kill:rank={rank},step={step},at={point}"]).succeeded()
    assert outcome.stdout == clean_output()
    (repair,) = outcome.events("repair")
    assert repair["step"] % 10 == 0 and step - 10 <= repair["step"] <= step + 1


@pytest.mark.parametrize(
    "faults",
    [[(1, 25), (2, 25)], [(0, 11), (3, 12), (0, 58)], [(rank, 33) for rank in range(4)]],
    ids=["neighbours", "in turn", "all"],
)
def test_several_kills(faults):
    inject = [f"kill:rank={rank},step={step},at=update" for rank, step in faults]
    outcome = run(SOLVER, inject=inject).succeeded()
    assert (outcome.stdout, len(outcome.events("fault"))) == (clean_output(), len(faults))


def test_a_kill_of_the_only_rank():
    outcome = run(SOLVER, ranks=1, inject=["kill:rank=0,step=37"]).succeeded()
    assert (outcome.stdout, len(outcome.events("fault"))) == (clean_output(1), 1)


@pytest.mark.parametrize("node", [0, 1])
def test_a_lost_host(node):
    """One of its ranks holds the job in mid-run until then."""
    options = {"hosts": (1, 2, 1), "standbys": 1, "flags": QUICK_HEARTBEAT}
    with Cluster(SOLVER, inject=[f"slow:rank={node},step=37,for=1h"], **options) as cluster:
        cluster.assembled()
        cluster.events("injected")
        cluster.kill(cluster.hosts[node])
        outcome = cluster.finish().succeeded()
    assert (outcome.stdout, len(outcome.events("host_lost"))) == (clean_output(), 1)
