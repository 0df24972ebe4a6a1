"""Another backend moves the data, and Standfast detects, checks, commits and repairs."""

import functools
import os
import signal
import sys
import textwrap

import pytest
from clusters import Cluster
from python_jobs import HERE, SCRIPTS, launch
from test_torch_recovery import SAMPLES
from test_torch_recovery import train as train_small


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def train(*arguments, ranks=2, spares=1, inject=(), flags=()):
    program = [SCRIPTS / "train_supervised.py", "--await-spares", spares, *arguments]
    flags = ["--spares", spares, *flags]
    return launch(*program, ranks=ranks, flags=flags, inject=inject, torch=True, fork=True)


@functools.cache
def clean(*arguments, ranks=2):
    outcome = train(*arguments, ranks=ranks, spares=0).succeeded()
    assert not outcome.events("fault") and "warning from rank" not in outcome.stderr
    assert len(outcome.by_rank("final")) == ranks
    return outcome.by_rank("final")


def at(option, *events):
    return [word for event in events for word in (option, *event)]


def replaced(outcome):
    return [event["rank"] for event in outcome.events("replaced")]


def test_a_script_that_never_protects():
    outcome = launch(SCRIPTS / "supervised_cases.py", ranks=3, torch=True)
    assert len(outcome.by_rank("cases")) == 3, outcome.stderr
    assert len(outcome.reports("passed")) == 3 * outcome.by_rank("cases")[0]
    errors = [[e["value"] for e in outcome.reports("error") if e["rank"] == r] for r in range(3)]
    assert errors[0] == errors[1] == errors[2]
    assert "terminate called" not in outcome.stderr
    deaths = outcome.by_rank("death")
    assert sorted(deaths) == [0, 1] and deaths[0] == deaths[1]
    assert deaths[0][:2] == ["PeerFailed", [2]] and "killed by SIGKILL" in deaths[0][2]


def test_ddp_over_gloo_ends_with_the_same_bits():
    """With three ranks, since only then do Gloo's sums depend on their order."""
    deaths = at(
        "--die", (0, 0, "backward"), (1, 2, "forward"), (2, 4, "backward"), (0, 6, "update")
    )
    outcome = train(*deaths, inject=["freeze:rank=1,step=9,at=collective"], ranks=3).succeeded()
    assert replaced(outcome) == [0, 1, 2, 0, 1]
    assert outcome.by_rank("final") == clean(ranks=3)
    held_back = [each["value"] for each in outcome.reports("held back")]
    assert held_back and all(held_back)


@pytest.mark.long
def test_an_unknown_backend_that_fails_or_dies_in_a_call_is_repaired():
    tricks = at("--trick", (1, 1, "fail"), (0, 3, "die"), (0, 5, "fail"))
    outcome = train("--backend", "other", *tricks).succeeded()
    reported = outcome.events("reported")
    assert [(event["rank"], event["kind"]) for event in reported] == [(1, "link"), (0, "link")]
    assert all("the wire has melted" in event["text"] for event in reported)
    assert replaced(outcome) == [0]
    assert outcome.by_rank("final") == clean("--backend", "other")
    built = [each["value"] for each in outcome.reports("groups built before the loop")]
    assert sorted(built) == [[False, 1], [False, 1], [True, 0]]


@pytest.mark.long
def test_a_death_while_the_group_is_built_again():
    tricks = at("--trick", (1, 2, "die"), (1, 5, "die"))
    outcome = train("--backend", "other", *tricks, "--die-building", 0, 2).succeeded()
    assert replaced(outcome) == [1, 0, 1]
    assert outcome.by_rank("final") == clean("--backend", "other")


@pytest.mark.long
def test_a_rank_whose_abort_sticks_is_replaced():
    outcome = train("--backend", "other", "--trick", 1, 2, "stick").succeeded()
    assert replaced(outcome) == [1] and "aborting the other backend took more" in outcome.stderr
    assert outcome.by_rank("final") == clean("--backend", "other")


@pytest.mark.long
def test_a_backend_that_always_fails_ends_the_job():
    outcome = train("--backend", "other", "--trick", 1, 2, "rot")
    assert outcome.status != 0 and not outcome.reports("final")
    assert "the wire has melted, for the third time in a row" in outcome.stderr


@pytest.mark.long
def test_fsdp2_over_gloo_ends_with_the_same_bits():
    deaths = at("--die", (0, 0, "forward"), (1, 3, "backward"), (2, 6, "update"))
    outcome = train("--fsdp", *deaths, ranks=3).succeeded()
    assert replaced(outcome) == [0, 1, 2]
    assert outcome.by_rank("final") == clean("--fsdp", ranks=3)


@pytest.mark.long
def test_a_host_freezes_while_gloo_waits_for_it():
    """Its connections stay open, so Gloo itself notices nothing."""
    program = [sys.executable, SCRIPTS / "train_supervised.py", "--halt", 0, 4]
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    with Cluster(*program, hosts=(1, 1), standbys=1, env={"PYTHONPATH": path}) as cluster:
        cluster.assembled()
        cluster.until(lambda seen: seen.reports("halted"))
        cluster.signal_host(cluster.hosts[0], signal.SIGSTOP)
        cluster.until(lambda seen: len(seen.reports("final")) == 2)
        cluster.kill(cluster.hosts[0])
        outcome = cluster.finish()
    assert {each["rank"]: each["value"] for each in outcome.reports("final")} == clean()


@pytest.mark.long
def test_a_job_over_gloo_shrinks_and_grows():
    wishes = [[3, "shrink", "--rank", "0"], [10, "grow"]]
    outcome = train_small("--backend", "gloo", wishes=wishes, flags=["--min-ranks", 2]).succeeded()
    assert {each["value"][3] for each in outcome.reports("step")} == {2, 3}
    assert not outcome.events("reported") and len(outcome.by_rank("seen")) == 3
    for seen in outcome.by_rank("seen").values():
        assert seen == pytest.approx([2] * SAMPLES)


@pytest.mark.long
def test_supervision_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("STANDFAST_SUPERVISE", "0")
    script = """
        import torch.distributed as dist
        dist.init_process_group("gloo")
        assert type(dist.group.WORLD) is dist.ProcessGroup
        dist.destroy_process_group()
    """
    (tmp_path / "plain.py").write_text(textwrap.dedent(script))
    launch(tmp_path / "plain.py", ranks=1, torch=True).succeeded()
