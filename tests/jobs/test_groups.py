"""Groups made from groups. The program runs every collective in each before it reports it."""

import os
import random
import signal
import time

import pytest
from real_jobs import (
    GROUPS,
    QUICK_HEARTBEAT,
    Job,
    all_but,
    name_of,
    one_error,
    passes,
    run,
    send,
    state_of,
)


def check_survivors(outcome, topic, ranks):
    assert outcome.by_rank(topic) == dict.fromkeys(ranks, ranks), outcome.stderr


def test_subgroups_overlap_nest_and_keep_their_order():
    outcome = passes(GROUPS, "subgroups", warnings=True)
    assert outcome.by_rank("backwards") == {rank: [3, 2, 1, 0] for rank in range(4)}
    pairs = sorted((report["value"], report["rank"]) for report in outcome.reports("pair"))
    assert pairs == [([low + 1, low], rank) for low in range(3) for rank in (low, low + 1)]
    refused = one_error(outcome, "refused", all_but())
    assert refused["ranks"] == [0]
    assert refused["text"].endswith('on group "backwards": rank 0 could not set it up: no')
    for topic, text in {
        "twice": "rank 1 is listed twice",
        "beyond": "rank 4 is not one of the 4 ranks",
        "outsider": "only its members call it, and rank 1 is none",
    }.items():
        assert outcome.by_rank(topic)[1]["text"].endswith(text)
    check_survivors(outcome, "whole", all_but())


def test_split_goes_by_color_then_key_then_rank():
    outcome = passes(GROUPS, "split", ranks=5)
    assert outcome.by_rank("half") == {0: [4, 0], 4: [4, 0], 1: [3, 1], 3: [3, 1]}
    check_survivors(outcome, "tied", [0, 1, 2, 3, 4])


def test_groups_work_from_several_threads_at_once():
    passes(GROUPS, "threads", ranks=3)


@pytest.mark.parametrize(("then", "lost"), [("never", [1]), ("at_once", [0, 1])])
def test_shrink_leaves_out_the_dead(then, lost):
    check_survivors(run(GROUPS, "shrink", f"then={then}"), "first", all_but(*lost))


def test_a_shrunk_group_shrinks_again():
    outcome = run(GROUPS, "shrink", "then=later")
    check_survivors(outcome, "first", all_but(1))
    error = one_error(outcome, "error", [2, 3])
    assert (error["kind"], error["ranks"]) == ("peer_failed", [0])
    check_survivors(outcome, "second", [2, 3])


def test_shrink_and_agree_leave_out_a_rank_that_has_left_the_group_only():
    outcome = passes(GROUPS, "desert")
    error = one_error(outcome, "error", all_but(2))
    assert error["text"].endswith(f"{name_of(outcome, 2)} left the group")
    check_survivors(outcome, "rest", all_but(2))
    assert outcome.by_rank("agreed") == dict.fromkeys(all_but(2), 6)


def check_agreed(outcome, victims):
    """All saw the same ranks go missing in the same rounds."""
    changes = one_error(outcome, "changes", all_but(*victims))
    assert changes.endswith(f":{sum(1 << victim for victim in victims)} ")


@pytest.mark.parametrize("victim", [0, 2])
def test_agree_with_a_kill_in_it(victim):
    fault = f"kill:rank={victim},at=collective"
    check_agreed(run(GROUPS, "agree", f"victims={1 << victim}", inject=[fault]), [victim])


@pytest.mark.parametrize("seed", range(8))
def test_agree_with_two_kills_at_random_moments(seed):
    chance = random.Random(seed)
    victims = chance.sample(range(4), 2)
    with Job(GROUPS, "agree", f"victims={sum(1 << victim for victim in victims)}") as job:
        pids = job.reported("running")
        for victim in victims:
            time.sleep(chance.uniform(0, 0.005))
            send(pids[victim], signal.SIGKILL)
        check_agreed(job.finish(), victims)


def test_a_fault_breaks_only_the_groups_that_contain_the_rank():
    outcome = run(GROUPS, "contain")
    assert one_error(outcome, "world", all_but(3))["ranks"] == [3]
    pairs = outcome.by_rank("pair")
    assert (pairs[0], pairs[1], pairs[2]["ranks"]) == (None, None, [3])
    check_survivors(outcome, "trio", all_but(3))


def test_a_rank_that_comes_to_a_broken_group_completes_nothing():
    passes(GROUPS, "straggle", ranks=3)


def abort_while_frozen(job):
    """Returns the frozen rank's pid, once the abort has returned."""
    frozen = next(event["pid"] for event in job.events("started", 4) if event["rank"] == 2)
    job.until(lambda seen: state_of(frozen) == "T" or seen.events("fault"))
    job.open_gate("abort")
    job.reported("aborted", 1)
    return frozen


def test_an_abort_needs_no_peer_and_drops_nobody():
    with Job(GROUPS, "abort", flags=["--heartbeat-timeout", "1h"]) as job:
        os.kill(abort_while_frozen(job), signal.SIGCONT)
        job.reported("first", 3)
        job.open_gate("come")
        outcome = job.finish().succeeded()
    assert one_error(outcome, "first", all_but()) == {
        "kind": "aborted",
        "ranks": [0],
        "text": f'barrier #1 on group "all" failed: {name_of(outcome, 0)} aborted the group: '
        "enough",
    }
    assert outcome.by_rank("agreed") == dict.fromkeys(all_but(), 0)
    check_survivors(outcome, "rest", all_but())


def test_the_waiter_gets_an_error_though_the_peer_stays_frozen():
    with Job(GROUPS, "abort", flags=QUICK_HEARTBEAT) as job:
        abort_while_frozen(job)
        outcome = job.finish()
    assert one_error(outcome, "first", all_but(2))["ranks"] == [2]
    assert outcome.by_rank("agreed") == dict.fromkeys(all_but(2), 1 << 2)
    check_survivors(outcome, "rest", all_but(2))
