"""Data links change nothing that a program can see: all over TCP, or only between hosts."""

import functools

import pytest
from clusters import Cluster
from real_jobs import (
    BUILD,
    FAULTY,
    GROUPS,
    HEALTHY,
    KINDS,
    LINKS,
    MESSAGES,
    PROTECTED,
    QUICK_HEARTBEAT,
    Job,
    name_of,
    one_error,
)

RANKS = 6
HOSTS = {"1+2+3": (1, 2, 3), "interleaved": ([0, 3], [1, 4, 5], [2])}
every_layout = pytest.mark.parametrize("layout", [LINKS, *HOSTS])


def start(layout, *program, ranks=RANKS, flags=(), **options):
    """`layout` is a transport for one host, or names some hosts."""
    if layout in HOSTS:
        return Cluster(*program, hosts=HOSTS[layout], flags=flags, **options)
    return Job(*program, ranks=ranks, flags=["--transport", layout, *flags], **options)


def run(layout, *program, **options):
    with start(layout, *program, **options) as job:
        return job.finish()


def passes(layout, *program, ranks=RANKS, **options):
    outcome = run(layout, *program, ranks=ranks, **options).succeeded()
    assert len(outcome.by_rank("done")) == ranks
    return outcome


def name_program(words):
    return f"{words[0].name}-{words[1]}"


def survivors(*lost):
    return [rank for rank in range(RANKS) if rank not in lost]


@every_layout
def test_the_conformance_suite_gives_the_references_bits(layout):
    suite = (BUILD / "tests" / "unit", f"--gtest_filter=Ranks/Conformance.*/{RANKS - 1}")
    outcome = run(layout, *suite)
    assert outcome.stdout.count("[  PASSED  ] 5 tests.") == RANKS, outcome.stdout + outcome.stderr
    outcome.succeeded()


@every_layout
def test_collectives_that_go_round_the_ring_many_times(layout):
    passes(layout, HEALTHY, "results", "count=150001")


@pytest.mark.parametrize("layout", [LINKS, "interleaved"])
@pytest.mark.parametrize(
    "program",
    [
        (HEALTHY, "unattended"),
        (HEALTHY, "threads", "count=5000"),
        (HEALTHY, "forked"),
        (GROUPS, "threads"),
        (MESSAGES, "threads"),
    ],
    ids=name_program,
)
def test_programs_pass_as_on_one_host(layout, program):
    passes(layout, *program, ranks=3 if layout == LINKS else RANKS)


@functools.cache
def mistakes(layout, count):
    outcome = passes(layout, HEALTHY, "disagree", f"count={count}")
    topics = {line.split()[1] for line in outcome.stdout.splitlines()} - {"done"}
    return {topic: one_error(outcome, topic, survivors()) for topic in topics}


@every_layout
@pytest.mark.parametrize("count", [6, 1025])
def test_every_mistake_gives_the_error_that_it_gives_in_shared_memory(layout, count):
    assert len(mistakes(layout, count)) > 10 * len(KINDS)
    assert mistakes(layout, count) == mistakes("shm", count)


@every_layout
@pytest.mark.parametrize(
    ("how", "victim", "kind", "count", "cause"),
    [
        ("kill", 2, "allreduce", 4, "was killed by SIGKILL"),
        ("kill", 0, "alltoall", 100_000, "was killed by SIGKILL"),
        ("freeze", 4, "broadcast", 100_000, "is frozen: no heartbeat for 1 s"),
        ("leave", 3, "allreduce", 4, "left the job"),
    ],
)
def test_a_lost_rank_is_one_error_on_all_survivors(layout, how, victim, kind, count, cause):
    words = (f"how={how}", f"victim={victim}", f"kind={KINDS.index(kind)}", f"count={count}")
    outcome = run(layout, FAULTY, "lose", *words, flags=QUICK_HEARTBEAT if how == "freeze" else ())
    for topic, operation in (("first", f"{kind} #2"), ("next", "barrier #3")):
        assert one_error(outcome, topic, survivors(victim)) == {
            "kind": "peer_failed",
            "ranks": [victim],
            "text": f'{operation} on group "world" failed: {name_of(outcome, victim)} {cause}',
        }


@functools.cache
def clean_bits():
    return run("shm", PROTECTED, "groups=1").succeeded().by_rank("bits")


@every_layout
def test_training_has_the_bits_of_one_host_through_resets_and_repairs(layout):
    faults = [f"reset-link:rank={r},step={s},at=collective" for r in (0, 3, 4) for s in range(7)]
    faults += ["kill:rank=1,step=2,at=collective", "kill:rank=1,step=4", "kill:rank=5,step=6"]
    outcome = run(layout, PROTECTED, "groups=1", inject=faults).succeeded()
    assert outcome.by_rank("bits") == clean_bits()
    assert [event["rank"] for event in outcome.events("fault")] == [1, 1, 5]


@pytest.mark.parametrize("flags", [(), ("--encrypt",)], ids=["plain", "encrypted"])
@pytest.mark.parametrize(
    "program", [(HEALTHY, "results", "count=20000"), (MESSAGES, "sizes")], ids=name_program
)
def test_resets_in_mid_stream_lose_and_repeat_nothing(program, flags):
    assert passes(LINKS, *program, "resets=30", ranks=3, flags=flags).stderr == ""


@pytest.mark.parametrize("how", ["return", "exit", "at_exit", "release"])
def test_a_sender_may_go_before_its_receiver_has_joined(how):
    passes(LINKS, MESSAGES, "parting", f"how={how}", ranks=2)


def test_a_sender_does_not_wait_for_a_receiver_that_dies():
    outcome = run(LINKS, MESSAGES, "parting", "how=return", "victim=1", ranks=2)
    assert [event["rank"] for event in outcome.events("fault")] == [1]


def test_those_who_wait_for_a_busy_rank_sleep():
    outcome = run(LINKS, FAULTY, "busy", "victim=2", "ms=2000", ranks=4).succeeded()
    spent = outcome.by_rank("cpu_ms")
    assert all(spent[rank] < 2000 / 30 for rank in (0, 1, 3)), spent
