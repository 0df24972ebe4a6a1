"""What the tests of replicas.cpp have in common."""

import collections
import functools

from real_jobs import BUILD, run

REPLICAS = BUILD / "tests" / "jobs" / "replicas"
STEPS = 8
EVERY_RANK = [0, 1, 2, 3]


def checkpoints(every=2):
    """Flags for a folder that goes with the job's own."""
    return ["--checkpoint-dir", "checkpoints", "--checkpoint-every", every]


@functools.cache
def clean_run(*words, ranks=4):
    outcome = run(REPLICAS, *words, "trace=1", ranks=ranks).succeeded()
    assert outcome.stderr == "" and outcome.reports("phase") == []
    assert len(set(outcome.by_rank("bits").values())) == ranks
    return outcome


def release(job, steps):
    for step in range(steps):
        job.open_gate(f"go{step}")


def values(outcome, topic):
    return [(report["rank"], report["value"]) for report in outcome.reports(topic)]


def calls(outcome):
    """How often each callback ran, over all ranks."""
    return collections.Counter(call.split()[0] for _, call in values(outcome, "phase"))


def callers(outcome, phase):
    return sorted(rank for rank, call in values(outcome, "phase") if call == phase)


def moves(outcome):
    """Each as (set, sender, receiver). Both ends must have been called."""
    made = [(rank, *call.split()) for rank, call in values(outcome, "phase") if " " in call]
    sent = sorted((name, rank, int(peer)) for rank, way, name, peer in made if way == "send")
    got = sorted((name, int(peer), rank) for rank, way, name, peer in made if way == "receive")
    assert sent == got
    return sent


def resumed_at(outcome):
    """The steps that rank 0 was rolled back to."""
    return [int(state.split()[0]) for rank, state in values(outcome, "restored") if rank == 0]


def lost(outcome):
    return sorted(event["rank"] for event in outcome.events("fault"))


def check_bits(outcome, *words, ranks=4, restored=True):
    """The state is that of a clean run with `words`: at the end, and after each repair."""
    clean = clean_run(*words, ranks=ranks)
    final = clean.by_rank("bits")
    assert outcome.succeeded().by_rank("bits") == final, outcome.stderr
    states = values(clean, "state")
    states += [(rank, f"{len(states) // ranks} {bits}") for rank, bits in final.items()]
    assert not restored or set(values(outcome, "restored")) <= set(states)
    return outcome


def repaired(state, *words, ranks=4, **options):
    """`state` has the arguments that the bits depend on."""
    return check_bits(run(REPLICAS, *state, *words, ranks=ranks, **options), *state, ranks=ranks)


def all_fail(outcome, *phrases, ranks=EVERY_RANK):
    """These ranks' loops end with an error that has each phrase, and the job fails."""
    errors = outcome.by_rank("outcome")
    assert sorted(errors) == ranks, outcome.stderr
    for error in errors.values():
        assert error is not None and all(phrase in error["text"] for phrase in phrases), error
    assert outcome.status != 0 and outcome.reports("bits") == []
    return outcome
