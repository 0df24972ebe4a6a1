"""The demo's script, on three hosts and a standby, ends with the bits of a run on one host."""

import functools
import re
import sys
from pathlib import Path

import pytest
from networks import Network, needs_root
from python_jobs import HERE, LEAN
from real_jobs import run

pytestmark = needs_root

STEPS = 24
ARGUMENTS = ("--steps", STEPS)
ENV = {"STANDFAST_PYTHON": sys.executable, "PYTHONPATH": f"{HERE}:{LEAN}"}
# Each spare would import PyTorch once more.
FLAGS = ("--spares", 0, "--heartbeat-timeout", 1.5)


def hashes(outcome):
    return dict(re.findall(r"rank (\d) ends with hash (\w+)", outcome.succeeded().stdout))


@functools.cache
def clean_hashes():
    script = Path(__file__).parents[2] / "examples" / "train.py"
    found = hashes(run(script, *ARGUMENTS, ranks=3, flags=FLAGS, env=ENV))
    assert len(found) == 3
    return found


@pytest.fixture
def network():
    with Network(4) as made:
        yield made


@pytest.fixture
def training(network, request):
    script = Path(__file__).with_name("paced_demo.py")
    options = {"hosts": (1, 1, 1), "flags": FLAGS, "env": ENV}
    with network.start(script, *ARGUMENTS, **options) as cluster:
        cluster.add(None, "--spares", getattr(request, "param", 0), via=network.inside(3))
        cluster.assembled()
        cluster.advance(2)
        yield cluster


def finish(cluster, lost):
    cluster.release(2 * STEPS)
    outcome = cluster.finish()
    assert hashes(outcome) == clean_hashes()
    assert [event["rank"] for event in outcome.events("fault")] == lost
    return outcome


def stopped_by_itself(host):
    outcome = host.finish()
    assert outcome.status == 1 and "ends with hash" not in outcome.stdout
    assert outcome.events("repair") == []
    return outcome.stderr


@pytest.mark.parametrize("training", [1], indirect=True, ids=["with warm spares"])
def test_a_host_is_killed(training):
    training.hosts[3].events("spare_ready")
    training.kill(training.hosts[1])
    outcome = finish(training, [1])
    assert len(outcome.events("controller")) == 1 and outcome.events("replaced")[0]["warm"]


def test_the_controllers_host_is_killed(training):
    assert training.events("controller")[0]["agent"] == training.hosts[0].agent()
    training.kill(training.hosts[0])
    assert len(finish(training, [0]).events("controller")) == 2


def test_a_host_is_cut_off_silently_and_healed_later(network, training):
    training.lost.append(training.hosts[0])
    network.isolate(0)
    training.release(2 * STEPS)
    training.events("host_lost")
    network.heal(0)
    finish(training, [0])
    assert re.search("without this one|cut off from a quorum", stopped_by_itself(training.hosts[0]))


def test_a_cut_in_one_direction(network, training):
    training.lost.append(training.hosts[2])
    for other in (0, 1, 3):
        network.cut(2, other)
    finish(training, [2])
    assert "cut off from a quorum" in stopped_by_itself(training.hosts[2])


def test_links_are_reset_twenty_times(network, training):
    for step in range(3, 23):
        assert network.reset_links(step % 3) >= 2
        training.advance(step)
    assert finish(training, []).events("warning") == []
