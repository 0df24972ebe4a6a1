"""Tagged sends and receives. The program checks every byte and every envelope itself."""

import pytest
from real_jobs import LINKS, MESSAGES, QUICK_HEARTBEAT, all_but, name_of, one_error, passes, run

MIB = 1 << 20


@pytest.fixture(autouse=True, params=["shm", LINKS])
def transport(request, monkeypatch):
    monkeypatch.setenv("STANDFAST_TRANSPORT", request.param)


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("mode", ["sizes", "threads"])
def test_small_and_large_messages_are_right(mode, ranks):
    passes(MESSAGES, mode, ranks=ranks)


def test_receives_from_any_source_keep_each_senders_order():
    passes(MESSAGES, "order")


@pytest.mark.parametrize("size", [100, MIB])
def test_a_call_that_is_cancelled_late_or_too_short_harms_no_other(size):
    outcome = passes(MESSAGES, "mishaps", f"size={size}", ranks=2)
    calls = ["send to rank 1 with tag 1", "recv from rank 0 with tag 2"]
    for rank, call in enumerate(calls):
        failed = f'{call} on group "world" failed:'
        cancelled, late = (outcome.by_rank(topic)[rank] for topic in ("cancelled", "timeout"))
        assert (cancelled["kind"], cancelled["text"]) == ("aborted", f"{failed} it was cancelled")
        assert (late["kind"], late["ranks"]) == ("timeout", [1 - rank])
        peer = name_of(outcome, 1 - rank)
        assert late["text"].startswith(f"{failed} {peer} did not arrive within 50 ms, and is in ")
    error = one_error(outcome, "truncated", [1])
    assert error["kind"] == "invalid_argument"
    assert error["text"].endswith(f"the message has {size} bytes, and the buffer only {size - 1}")
    error = one_error(outcome, "no-such-rank", [0, 1])
    assert error["text"].endswith("rank 2 is not one of the 2 ranks")


def test_a_fast_sender_is_held_back():
    """It has 47 MiB to send, in messages that are each small enough to go at once."""
    outcome = passes(MESSAGES, "flood", ranks=2)
    assert MIB // 2 < outcome.by_rank("sent")[0] <= MIB
    assert outcome.by_rank("grown")[1] < 3 * MIB


@pytest.mark.parametrize("point", ["send", "recv"])
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("kill", "was killed by SIGKILL"),
        ("freeze", "is frozen: no heartbeat for 1 s"),
        ("leave", "left the job"),
    ],
)
def test_a_lost_peer_fails_only_the_messages_that_need_it(how, cause, point):
    faults = [] if how == "leave" else [f"{how}:rank=2,at={point}"]
    flags = QUICK_HEARTBEAT if how == "freeze" else ()
    outcome = run(MESSAGES, "lose", f"how={how}", f"at={point}", inject=faults, flags=flags)
    errors = [one_error(outcome, topic, [3]) for topic in ("pending", "send", "recv", "probe")]
    # One who leaves has sent all that it meant to, so a receive from any rank goes on.
    if how == "leave":
        assert outcome.succeeded().by_rank("any") == {1: None}
    else:
        errors.append(one_error(outcome, "any", [1]))
    for error in errors:
        assert (error["kind"], error["ranks"]) == ("peer_failed", [2])
        assert error["text"].endswith(f"failed: {name_of(outcome, 2)} {cause}")
    assert set(all_but(2)) <= set(outcome.by_rank("done"))


def test_of_a_dead_senders_messages_those_that_arrived_are_good():
    error = one_error(run(MESSAGES, "last_words", ranks=2), "offered", [1])
    assert (error["kind"], error["ranks"]) == ("peer_failed", [0])
