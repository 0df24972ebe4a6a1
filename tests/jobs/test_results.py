"""Jobs in which no rank fails. The programs check every element themselves."""

import os
import subprocess

import pytest
from real_jobs import (
    DEADLINE,
    GROUPS,
    HEALTHY,
    MESSAGES,
    TABLE,
    all_but,
    name_of,
    one_error,
    passes,
    run,
)


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
@pytest.mark.parametrize("mode", ["sizes", "pipelined", "persistent", "unaligned", "function"])
def test_results_are_right(mode, ranks):
    passes(HEALTHY, mode, ranks=ranks)


@pytest.mark.parametrize(("ranks", "count"), [(1, 3_000_001), (2, 6_000_011), (5, 1_000_003)])
def test_large_results_are_right(ranks, count):
    passes(HEALTHY, "results", f"count={count}", ranks=ranks)


@pytest.mark.parametrize("count", [1, 100_000])
def test_a_function_that_throws_aborts_the_group_with_its_reason(count):
    outcome = passes(HEALTHY, "throwing", f"count={count}")
    assert one_error(outcome, "first", all_but()) == {
        "kind": "aborted",
        "ranks": [2],
        "text": f'reduce_scatter #1 on group "world" failed: {name_of(outcome, 2)} failed in its '
        "reduction function: no such sum",
    }


def test_work_goes_on_while_its_caller_does_not_wait():
    passes(HEALTHY, "unattended", ranks=3)


@pytest.mark.parametrize("count", [3, 5000])
def test_threads_may_call_at_once(count):
    passes(HEALTHY, "threads", f"count={count}", ranks=3)


def test_a_forked_child_is_refused_and_the_rank_goes_on():
    outcome = passes(HEALTHY, "forked")
    for topic in ("collective", "table"):
        error = one_error(outcome, topic, all_but())
        assert error["kind"] == "invalid_argument"
        assert "forked child" in error["text"]


def test_a_process_joins_once():
    error = one_error(passes(HEALTHY, "twice", ranks=1), "again", [0])
    assert error["kind"] == "excluded"


@pytest.mark.parametrize(
    ("program", "mode"),
    [
        (HEALTHY, "sizes"),
        (HEALTHY, "function"),
        (TABLE, "use"),
        (GROUPS, "subgroups"),
        (GROUPS, "threads"),
        (MESSAGES, "threads"),
    ],
)
def test_without_a_launcher_a_process_is_a_world_of_one(program, mode):
    subprocess.run([program, mode], check=True, timeout=DEADLINE)


def test_one_of_several_processes_does_not_take_itself_for_the_world():
    env = {**os.environ, "WORLD_SIZE": "2"}
    done = subprocess.run([HEALTHY, "sizes"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "WORLD_SIZE is 2, but this process was not started by `standfast run`" in done.stderr


def test_the_table_is_shared_and_atomic():
    outcome = run(TABLE, "use").succeeded()
    assert sorted(report["value"] for report in outcome.reports("ticket")) == list(range(1, 81))
    assert len(set(outcome.by_rank("winner").values())) == 1
    missing = one_error(outcome, "missing", all_but())
    assert missing["kind"] == "timeout"
    assert 'key "missing"' in missing["text"]
    assert one_error(outcome, "too-large", all_but())["kind"] == "invalid_argument"
