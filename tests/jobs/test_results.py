"""Jobs in which no rank fails. The programs check every element themselves."""

import functools
import os
import subprocess

import pytest
from real_jobs import HEALTHY, TABLE, all_but, one_error, run


def passes(*program, ranks=4):
    outcome = run(HEALTHY, *program, ranks=ranks).succeeded()
    assert len(outcome.by_rank("done")) == ranks
    assert outcome.stderr == ""
    return outcome


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
@pytest.mark.parametrize("mode", ["sizes", "pipelined", "unaligned"])
def test_results_are_right(mode, ranks):
    passes(mode, ranks=ranks)


@pytest.mark.parametrize(("ranks", "count"), [(1, 3_000_001), (2, 6_000_011), (5, 1_000_003)])
def test_large_results_are_right(ranks, count):
    passes("results", f"count={count}", ranks=ranks)


def test_work_goes_on_while_its_caller_does_not_wait():
    passes("unattended", ranks=3)


@pytest.mark.parametrize("count", [3, 5000])
def test_threads_may_call_at_once(count):
    passes("threads", f"count={count}", ranks=3)


def test_a_forked_child_is_refused_and_the_rank_goes_on():
    outcome = passes("forked")
    for topic in ("collective", "table"):
        error = one_error(outcome, topic, all_but())
        assert error["kind"] == "invalid_argument"
        assert "forked child" in error["text"]


def test_a_process_joins_once():
    error = one_error(passes("twice", ranks=1), "again", [0])
    assert error["kind"] == "excluded"


def test_without_a_launcher_a_process_is_a_world_of_one():
    subprocess.run([HEALTHY, "sizes"], check=True, capture_output=True)
    subprocess.run([TABLE, "use"], check=True, capture_output=True)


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


# Elements of 4 bytes: in a notice's first line, on both sides of its 4 KiB, and in many chunks.
COUNTS = [6, 1024, 1025, 300_000]


@functools.cache
def disagreements(count):
    return passes("disagree", f"count={count}")


@pytest.mark.parametrize("count", COUNTS)
def test_a_wrong_count_is_one_error_with_both_counts(count):
    for kind in ("allreduce", "broadcast", "allgather"):
        for odd in (count - 1, count + 1, count // 2, 0):
            error = one_error(disagreements(count), f"{kind}-{odd}", all_but())
            assert (error["kind"], error["ranks"]) == ("mismatch", [2])
            assert error["text"].startswith(f"{kind} #")
            assert error["text"].endswith(
                f"disagree on count: rank 2 passed {odd}, ranks 0-1, 3 passed {count}"
            )


@pytest.mark.parametrize("count", COUNTS)
def test_any_other_disagreement_shows_who_passed_what(count):
    for topic, text in {
        "type": "type: rank 2 passed float32, ranks 0-1, 3 passed int32",
        "operator": "operator: rank 2 passed max, ranks 0-1, 3 passed sum",
        "root": "root: rank 2 passed 2, ranks 0-1, 3 passed 0",
        "broadcast": "rank 2 reached broadcast, ranks 0-1, 3 reached allreduce",
        "barrier": "rank 2 reached barrier, ranks 0-1, 3 reached allgather",
    }.items():
        error = one_error(disagreements(count), topic, all_but())
        assert (error["kind"], error["ranks"]) == ("mismatch", [2])
        assert error["text"].endswith(text)


@pytest.mark.parametrize("count", COUNTS)
def test_labels_tell_swapped_collectives_apart(count):
    error = one_error(disagreements(count), "labels", all_but())
    assert error["kind"] == "mismatch"
    assert error["text"].endswith('label: ranks 0, 2 passed "a", ranks 1, 3 passed "b"')


@pytest.mark.parametrize("count", COUNTS)
def test_one_ranks_bad_argument_fails_all_with_its_cause(count):
    for topic, text in {
        "short-output": f"the output has {4 * count - 1} elements and needs 4 x {count}",
        "null-input": "the input is null",
        "no-such-root": "root 4 is not one of the 4 ranks",
        "overflow": "more than any memory holds",
        "refusal": "out of memory",
    }.items():
        error = one_error(disagreements(count), topic, all_but())
        assert (error["kind"], error["ranks"]) == ("invalid_argument", [2])
        assert error["text"].endswith(text)
