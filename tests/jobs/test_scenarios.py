"""The numbered scenarios, with real processes: which callbacks run, and the bits that result."""

import os
import signal

import pytest
from clusters import Cluster
from real_jobs import BUILD, QUICK_HEARTBEAT, Job, name_of, run, state_of, until
from replica_jobs import (
    EVERY_RANK,
    REPLICAS,
    STEPS,
    all_fail,
    callers,
    calls,
    check_bits,
    checkpoints,
    clean_run,
    lost,
    moves,
    release,
    repaired,
    resumed_at,
)

ORCHESTRATOR = BUILD / "tests" / "jobs" / "scripted_orchestrator"
PAIRS = ("count=2",)
IN_MID_UPDATE = ("fault=memory", "by=3", "at=3", "place=update", "hit=1")
BOTH_HIT = ("fault=memory", "by=0,3", "at=3", "hit=1")
IN_PLACE = {"stop": 4, "clean": 4, "rollback": 4}


def orchestrated(*answers):
    return ["--orchestrator", " ".join([str(ORCHESTRATOR), *answers])]


def strategies(outcome):
    return [event["strategy"] for event in outcome.events("strategy")]


def check_retried(outcome, step):
    """A second report may come after the first choice, which is then made again."""
    assert set(strategies(outcome)) == {"retry"}
    assert lost(outcome) == outcome.events("replaced") == []
    assert resumed_at(outcome) == [step]
    return outcome


def test_scenario_01_the_orchestrator_refuses():
    outcome = run(REPLICAS, *PAIRS, *IN_MID_UPDATE, flags=orchestrated("refuse"))
    all_fail(outcome, "rank 3", "the orchestrator")
    assert calls(outcome) == {} and outcome.stderr.count("orchestrator registered") == 1
    assert [event["strategies"] for event in outcome.events("offer")] == [
        ["retry", "replace", "exit"]
    ]


def test_scenario_02_the_repair_callbacks_fail():
    words = (*PAIRS, *IN_MID_UPDATE, "fail=send,receive")
    outcome = all_fail(run(REPLICAS, *words, flags=orchestrated("retry", "exit")))
    assert calls(outcome) == {"stop": 4, "clean": 4, "send": 1, "receive": 1}
    assert strategies(outcome) == ["retry", "exit"]
    assert "the device is gone" in outcome.stderr


def test_scenario_03_no_command_can_be_delivered():
    with Job(REPLICAS, "paced", *PAIRS, *IN_MID_UPDATE, flags=QUICK_HEARTBEAT) as job:
        release(job, 3)
        ranks = job.reported("original").values()
        job.reported("waiting")
        agent = job.agent()
        os.kill(agent, signal.SIGSTOP)
        until(lambda: state_of(agent) == "T")
        job.open_gate("go3")
        until(lambda: all(state_of(pid) == "Z" for pid in ranks))
        os.kill(agent, signal.SIGCONT)
        outcome = job.finish()
    assert outcome.by_rank("committed")[3] == 3
    assert outcome.status != 0 and outcome.reports("bits") == [] and calls(outcome) == {}
    assert outcome.stderr.count("has been silent for 1 s") >= 4


def test_scenario_04_no_replica_and_no_snapshot():
    outcome = repaired(("count=1", "snapshot_every=0"), *IN_MID_UPDATE, flags=checkpoints(3))
    assert calls(outcome) == {**IN_PLACE, "load": 3, "rebuild": 1}
    assert callers(check_retried(outcome, 3), "rebuild") == [3]


def test_scenario_05_memory_faults_that_hit_nothing():
    outcome = repaired(PAIRS, "fault=memory", "by=0,3", "at=3", flags=orchestrated("unreachable"))
    assert calls(check_retried(outcome, 3)) == IN_PLACE
    assert any("orchestrator" in event["text"] for event in outcome.events("warning"))


@pytest.mark.parametrize(("place", "step"), [("before", 3), ("update", 4)])
def test_scenario_06_link_faults(place, step):
    outcome = repaired(PAIRS, "fault=link", "by=0,3", "at=3", f"place={place}")
    assert calls(check_retried(outcome, step)) == IN_PLACE


def check_mended_in_pairs(outcome, step):
    assert calls(check_retried(outcome, step)) == {**IN_PLACE, "send": 2, "receive": 2}
    assert moves(outcome) == [("dense", 1, 3), ("dense", 2, 0)]


@pytest.mark.parametrize(("place", "step"), [("before", 3), ("update", 4)])
def test_scenario_07_memory_faults_that_hit_the_state(place, step):
    check_mended_in_pairs(repaired((*PAIRS, "moved=100"), *BOTH_HIT, f"place={place}"), step)


@pytest.mark.parametrize("holders", [("count=2", "shift=2"), ("holders=0,2/1,3",)])
def test_scenario_08_explicit_holders(holders):
    check_mended_in_pairs(repaired((*holders, "moved=100"), *BOTH_HIT), 3)


def test_scenario_09_a_shift_of_one():
    outcome = repaired((*PAIRS, "shift=1", "moved=100"), "fault=memory", "by=0", "at=3", "hit=1")
    assert calls(check_retried(outcome, 3)) == {**IN_PLACE, "send": 1, "receive": 1}
    assert moves(outcome) == [("dense", 1, 0)]


def test_scenario_10_the_repair_order_is_too_large():
    outcome = all_fail(run(REPLICAS, *PAIRS, "sets=2100", *BOTH_HIT), "4096")
    assert calls(outcome) == {"stop": 4, "clean": 4}


def test_scenario_11_clean_fails():
    outcome = all_fail(run(REPLICAS, *PAIRS, *BOTH_HIT, "fail=clean"), "the device is gone")
    assert calls(outcome) == {"stop": 4, "clean": 4}


def test_scenario_12_corrupted():
    outcome = repaired(PAIRS, "fault=corrupted", "by=0,3", "at=3", "hit=1", flags=checkpoints())
    assert calls(check_retried(outcome, 2)) == {**IN_PLACE, "load": 2, "rebuild": 2}
    assert callers(outcome, "rebuild") == [0, 3]


def test_scenario_13_numerical():
    outcome = repaired(PAIRS, "fault=numerical", "by=0,1,2,3", "at=3", flags=checkpoints())
    assert calls(check_retried(outcome, 2)) == {**IN_PLACE, "load": 4}


def test_scenario_14_the_sender_then_the_replacement_then_rank_0():
    """The sender dies amid the arrays, the replacement amid the program's part, and then rank 0."""
    faults = ["kill:rank=2,step=3", "kill:rank=1,at=repair"]
    words = ("die@2=receive", "die@0=rollback")
    outcome = repaired(("words=200000", "moved=100", "steps=5"), *words, inject=faults)
    assert [event["rank"] for event in outcome.events("fault")] == [2, 1, 2, 0]


@pytest.mark.parametrize("phase", ["stop", "clean", "send", "receive", "load", "rollback"])
def test_scenario_15_the_controllers_host_dies(phase):
    """Rank 3 is being mended, from rank 1 or from a checkpoint, when rank 0's host goes."""
    state = PAIRS if phase == "load" else (*PAIRS, "moved=100")
    words = (*state, *IN_MID_UPDATE, f"hold={phase}", *["fault=corrupted"] * (phase == "load"))
    flags = [*QUICK_HEARTBEAT, *checkpoints()]
    with Cluster(REPLICAS, "paced", *words, hosts=(1, 2, 1), standbys=1, flags=flags) as cluster:
        cluster.assembled()
        agents = [host.agent() for host in cluster.hosts]
        cluster.release(STEPS)
        cluster.reported("held", 1)
        cluster.kill(cluster.hosts[0])
        cluster.open_gate("phase")
        outcome = check_bits(cluster.finish(), *state)
    first, *_, last = (event["agent"] for event in outcome.events("controller"))
    assert first == agents[0] and last in agents[1:]
    assert lost(outcome) == [0]


BOTH_HOLDERS = ["kill:rank=0,step=4,at=update", "kill:rank=2,step=4,at=update"]


def test_scenario_16_both_holders_die_in_snapshot_mode():
    outcome = repaired((*PAIRS, "snapshot_every=3"), inject=BOTH_HOLDERS, flags=checkpoints())
    assert lost(outcome) == [0, 2] and set(resumed_at(outcome)) == {3}
    assert callers(outcome, "load") == []


def test_scenario_16_both_holders_die_with_a_checkpoint():
    with Job(REPLICAS, "paced", *PAIRS, inject=BOTH_HOLDERS, flags=checkpoints(3)) as job:
        release(job, 4)
        until(lambda: list(job.folder.glob("checkpoints/view-*-step-000000003")))
        release(job, STEPS)
        outcome = check_bits(job.finish(), *PAIRS)
    assert lost(outcome) == [0, 2] and set(resumed_at(outcome)) == {3}
    assert callers(outcome, "load") == EVERY_RANK


def test_scenario_16_both_holders_die_with_neither():
    outcome = run(REPLICAS, *PAIRS, inject=BOTH_HOLDERS)
    all_fail(outcome, "good copy", ranks=[1, 3])


@pytest.mark.parametrize("state", [PAIRS, ("sharded=100",)], ids=["replicated", "sharded"])
@pytest.mark.parametrize("point", ["idle", "update"])
@pytest.mark.parametrize("step", [0, STEPS - 1])
def test_scenario_17_a_kill_in_the_first_or_the_last_step(step, point, state):
    faults = [f"kill:rank=1,step={step},at={point}"]
    assert lost(repaired(state, inject=faults, flags=checkpoints())) == [1]


def test_scenario_17_a_kill_during_a_checkpoint():
    faults = ["kill:rank=1,step=4,at=checkpoint"]
    assert lost(repaired(PAIRS, inject=faults, flags=checkpoints())) == [1]


def test_scenario_17_a_kill_after_the_closing_vote():
    outcome = run(REPLICAS, *PAIRS, "die_after@2=1", flags=checkpoints())
    assert outcome.by_rank("bits") == clean_run(*PAIRS).by_rank("bits")
    assert outcome.status == 137 and outcome.events("replaced") == []
    assert name_of(outcome, 2) in outcome.stderr.splitlines()[-1]
