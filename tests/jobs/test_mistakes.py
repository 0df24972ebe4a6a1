"""Rank 2 gets a collective wrong: all get one error, and the program checks the next collective."""

import functools
import os
import re

import pytest
from real_jobs import HEALTHY, KINDS, Job, all_but, one_error, passes, proc, until

WITH_DATA = [kind for kind in KINDS if kind not in ("barrier", "fan_in", "fan_out")]
VARIED = [kind for kind in KINDS if kind.endswith("v")]
PLAIN = [kind for kind in WITH_DATA if kind not in VARIED]
REDUCING = [kind for kind in KINDS if "reduce" in kind]
ROOTED = ["broadcast", "reduce", "fan_in", "fan_out", "gather", "scatter", "gatherv", "scatterv"]
WITH_INPUT = [kind for kind in WITH_DATA if kind != "broadcast"]

# Elements of 4 bytes: in a notice's first line, on both sides of its 4 KiB, and in many chunks.
every_count = pytest.mark.parametrize("count", [6, 1024, 1025, 300_000])


@functools.cache
def mistakes(count):
    return passes(HEALTHY, "disagree", f"count={count}", warnings=True)


def error_of(count, kind, topic):
    return one_error(mistakes(count), f"{KINDS.index(kind)}/{topic}", all_but())


def warning_of(error):
    """What rank 2 must have said of a call that it refused."""
    cause = error["text"].replace(": rank 2 could not set it up", " could not be set up")
    return f"standfast: warning from rank 2: {cause}"


@every_count
def test_a_wrong_count_is_one_error_with_both_counts(count):
    for kind in PLAIN:
        parts = 4 if kind == "alltoall" else 1
        for odd in (count - 1, count + 1, count // 2, 0):
            error = error_of(count, kind, odd)
            assert (error["kind"], error["ranks"]) == ("mismatch", [2])
            assert error["text"].startswith(f"{kind} #")
            assert error["text"].endswith(
                f"on count: rank 2 passed {parts * odd}, ranks 0-1, 3 passed {parts * count}"
            )


@every_count
def test_tables_that_differ_show_who_sends_and_expects_what(count):
    for odd in (count - 1, count + 1, count // 2, 0):
        to_the_odd_one = f"rank 0 sends {count + 2} to rank 2, which expects {odd + 2}"
        for kind, ranks, text in [
            ("allgatherv", [2], f"rank 0 sends {count} to rank 2, which expects {odd}"),
            ("gatherv", [0, 2], f"rank 2 sends {odd + 2} to rank 0, which expects {count + 2}"),
            ("scatterv", [0, 2], to_the_odd_one),
            ("alltoallv", [2], to_the_odd_one),
            ("reduce_scatterv", [2], to_the_odd_one),
        ]:
            error = error_of(count, kind, odd)
            assert (error["kind"], error["ranks"]) == ("mismatch", ranks)
            assert f"ranks disagree on counts: {text}" in error["text"]


@every_count
def test_any_other_disagreement_shows_who_passed_what(count):
    cases = [
        ("type", WITH_DATA, "type: rank 2 passed float32, ranks 0-1, 3 passed int32"),
        ("operator", REDUCING, "operator: rank 2 passed max, ranks 0-1, 3 passed sum"),
        ("root", ROOTED, "root: rank 2 passed 1, ranks 0-1, 3 passed 0"),
    ]
    for kind, other in zip(KINDS, KINDS[1:] + KINDS[:1], strict=True):
        cases.append(("kind", [kind], f"rank 2 reached {other}, ranks 0-1, 3 reached {kind}"))
    for topic, kinds, text in cases:
        for kind in kinds:
            error = error_of(count, kind, topic)
            assert (error["kind"], error["ranks"]) == ("mismatch", [2])
            assert error["text"].endswith(text)


@every_count
def test_labels_tell_swapped_collectives_apart(count):
    for kind in KINDS:
        error = error_of(count, kind, "labels")
        assert error["kind"] == "mismatch"
        assert error["text"].endswith('label: ranks 0, 2 passed "a", ranks 1, 3 passed "b"')


@every_count
def test_one_ranks_bad_argument_fails_all_with_its_cause_which_that_rank_logs(count):
    in_parts = ["allgather", "gather", "scatter", "alltoall", "reduce_scatter"]
    warnings = []
    for topic, kinds, pattern in [
        ("refusal", KINDS, "the tensor is sparse"),
        ("no-such-root", ROOTED, "root 4 is not one of the 4 ranks"),
        ("null-output", WITH_DATA, "the output is null"),
        ("null-input", WITH_INPUT, "the input is null"),
        ("overflow", WITH_DATA, "more than any memory holds"),
        ("unsupported", REDUCING, "bit_xor is not defined on float32"),
        ("short", ["allreduce", "reduce"], f"has {count - 1} elements and needs {count}"),
        ("short", in_parts, f"has {4 * count - 1} elements and needs 4 x {count}"),
        ("short", VARIED, r"elements, and part 3 is \d+ of them from offset \d+"),
        ("short-table", VARIED, "has 3 counts for 4 ranks"),
        ("wrapping-table", VARIED, f"part 1 is {2**63} of them from offset 1"),
        ("overlap", ["allgatherv", "gatherv", "alltoallv"], "parts of the output overlap"),
    ]:
        for kind in kinds:
            error = error_of(count, kind, topic)
            assert (error["kind"], error["ranks"]) == ("invalid_argument", [2])
            assert re.fullmatch(f"{kind} #.*{pattern}", error["text"])
            warnings.append(warning_of(error))
    assert sorted(mistakes(count).stderr.splitlines()) == sorted(warnings)


def test_any_allocation_of_a_non_blocking_call_may_fail():
    outcome = passes(HEALTHY, "no_memory", warnings=True)
    first, *others = (
        [report["value"] for report in outcome.reports("outcome") if report["rank"] == rank]
        for rank in range(4)
    )
    assert others == [first] * 3
    errors = [error for error in first if error]
    assert {error["text"].partition(" ")[0] for error in errors} == set(KINDS)
    for error in errors:
        assert (error["kind"], error["ranks"]) == ("invalid_argument", [2])
        assert error["text"].endswith("rank 2 could not set it up: out of memory")
    assert outcome.stderr.splitlines() == [warning_of(error) for error in errors]


def holdings(pid):
    """A process's descriptors, threads and shared mappings."""
    counts = [len(os.listdir(f"/proc/{pid}/{name}")) for name in ("fd", "task")]
    return [*counts, proc(pid, "maps").count("/memfd:")]


def test_refusals_and_dropped_groups_leak_nothing():
    with Job(HEALTHY, "churn") as job:
        pids = [job.agent(), *job.reported("fresh").values()]
        before = [count for pid in pids for count in holdings(pid)]
        job.open_gate("churn")
        job.reported("used")

        def growth():
            now = [count for pid in pids for count in holdings(pid)]
            return [new - old for new, old in zip(now, before, strict=True)]

        until(lambda: max(growth()) <= 0, growth)
        job.open_gate("finish")
        job.finish().succeeded()
