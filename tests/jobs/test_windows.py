"""Windows, counters, triggers and ways of waiting. The programs check every byte themselves."""

import functools
import signal
from pathlib import Path

import pytest
from clusters import run_on_hosts
from real_jobs import (
    BUILD,
    HEARTBEAT,
    LINKS,
    QUICK_HEARTBEAT,
    Job,
    name_of,
    one_error,
    passes,
    run,
    send,
    state_of,
    until,
)

WINDOWS, FAULTS, HALOS = (
    BUILD / "tests" / "jobs" / name for name in ("windows", "window_faults", "halos")
)
HELLO = BUILD / "examples" / "hello_failure"
DEATHS = [("sender", "recv from rank 0"), ("receiver", "send to rank 1"), ("idle", None)]


@pytest.fixture(params=["shm", LINKS])
def transport(request, monkeypatch):
    monkeypatch.setenv("STANDFAST_TRANSPORT", request.param)
    return request.param


on_every_transport = pytest.mark.usefixtures("transport")


@on_every_transport
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("mode", ["sizes", "atomics"])
def test_puts_gets_and_atomics_are_right(mode, ranks):
    passes(WINDOWS, mode, ranks=ranks)


def test_atomics_are_exact_over_mixed_transports():
    assert len(run_on_hosts(WINDOWS, "atomics").succeeded().by_rank("done")) == 4


@on_every_transport
@pytest.mark.parametrize("size", [192, 160])
def test_six_transfers_in_injects_count_exactly_18(size):
    outcome = passes(WINDOWS, "pieces", f"size={size}", ranks=2)
    assert outcome.by_rank("received") == outcome.by_rank("written") == {0: 0, 1: 18}


@pytest.mark.parametrize("endpoints", ["plain", "contexts", "shared"])
def test_inject_writes_land_and_count_once_through_resets(endpoints, transport):
    resets = 0 if transport == "shm" else 20
    passes(WINDOWS, "injects", f"endpoints={endpoints}", f"resets={resets}", ranks=2)


@on_every_transport
def test_triggers_start_writes_collectives_and_sends():
    outcome = passes(WINDOWS, "triggers", ranks=3)
    error = one_error(outcome, "never", [0, 1, 2])
    assert (error["kind"], error["ranks"]) == ("aborted", [0])
    assert error["text"].endswith("its trigger's counter had reached 1 of 2 after 50 ms")


@on_every_transport
def test_a_descriptor_loses_no_wake_up():
    passes(WINDOWS, "wakeups", ranks=2)


@on_every_transport
def test_a_mistake_is_the_callers_error_and_touches_nothing():
    outcome = passes(FAULTS, "mistakes", ranks=2, warnings=True)
    types = one_error(outcome, "types", [0, 1])
    assert types["kind"] == "mismatch"
    assert '"a window of int64"' in types["text"]
    assert '"a window of float32"' in types["text"]
    assert one_error(outcome, "null", [0, 1])["ranks"] == [1]
    past = 'put to rank 1 at offset 3 on group "world" failed: '
    past += "2 elements do not fit there: its window has 4"
    for topic, ending in {
        "past": past,
        "counted": f"the wait for a counter failed: {past}",
        "far": "2 elements do not fit there: its window has 4",
        "get": "2 elements do not fit there: its window has 4",
        "atomic": "do not fit there: its window has 4",
        "type": "the data is float32, and the window holds int64",
        "operator": "a window of int64 has no operator average",
        "rank": "rank 2 is not one of the 2 ranks",
        "inject": "it has 16392 bytes, and an inject takes 16384",
        "message": "it has 16392 bytes, and an inject takes 16384",
        "stranger": "the endpoint is not of the window's group",
        "withdrawn": "rank 1 has closed the window",
        "known": "rank 1 has closed the window",
        "closed": "the window is closed",
    }.items():
        error = outcome.by_rank(topic)[0]
        assert error["kind"] == "invalid_argument", topic
        assert error["text"].endswith(ending)
    late = outcome.by_rank("deadline")[0]
    assert late["kind"] == "timeout"
    assert late["text"] == "the wait for a counter failed: the count was 0 of 1 after 20 ms"


@on_every_transport
@pytest.mark.parametrize(
    ("kill", "cause"), [(True, "was killed by SIGKILL"), (False, "is frozen: no heartbeat for 1 s")]
)
def test_a_lost_target_ends_every_wait_for_it(kill, cause):
    with Job(FAULTS, "lose", ranks=3, flags=() if kill else QUICK_HEARTBEAT) as job:
        victim = job.reported("stopping", 1)[2]
        until(lambda: is_stopped(victim))
        job.open_gate("stopped")
        job.reported("pending", 1)
        if kill:
            send(victim, signal.SIGKILL)
        outcome = job.finish()
    for topic in ("counter", "remote", "get", "put", "trigger", "notice", "flush", "atomic"):
        error = one_error(outcome, topic, [0])
        assert (error["kind"], error["ranks"]) == ("peer_failed", [2]), topic
        assert error["text"].endswith(f"{name_of(outcome, 2)} {cause}")
    assert sorted(outcome.by_rank("done")) == [0, 1]


def is_stopped(pid):
    """Each thread stops by itself."""
    threads = [f"{pid}/task/{task.name}" for task in Path(f"/proc/{pid}/task").glob("*")]
    return all(state_of(thread) in ("T", "Z", "") for thread in threads)


@on_every_transport
def test_a_target_may_leave_once_it_has_counted():
    error = one_error(passes(FAULTS, "parting", ranks=2), "abandoned", [0])
    assert (error["kind"], error["ranks"]) == ("peer_failed", [1])


def test_a_close_waits_for_every_context_and_fails_if_a_write_cannot_land():
    error = one_error(passes(FAULTS, "contexts", ranks=2, warnings=True), "lost", [0, 1])
    assert error["ranks"] == [0]
    assert 'flush to rank 1 on group "world (context)" failed' in error["text"]
    assert "did not arrive within 1 s" in error["text"]


@on_every_transport
def test_peers_come_and_go_down_to_the_last_under_the_keepalive():
    outcome = run(FAULTS, "dwindle", f"pause={1200 * HEARTBEAT}", ranks=5, flags=QUICK_HEARTBEAT)
    assert [event["rank"] for event in outcome.events("fault")] == [3, 1]
    assert sorted(outcome.by_rank("done")) == [0, 2, 4]
    told = sorted((report["rank"], report["value"]) for report in outcome.reports("told"))
    first = [(rank, f"{group}: [3]") for rank in (0, 1, 2) for group in ("of 4", "world")]
    assert told == sorted([*first, (0, "of 2: [1]"), (0, "world: [1]")])


@on_every_transport
@pytest.mark.parametrize("way", ["poll", "block", "fd"])
@pytest.mark.parametrize(("dies", "call"), DEATHS)
def test_hello_failure(way, dies, call):
    outcome = run(HELLO, "--wait", way, "--dies", dies, ranks=2)
    dead = 0 if dies == "sender" else 1
    wait = f'the wait for a counter failed: {call} with tag 0 on group "world" failed: '
    assert outcome.stdout == (
        f"rank {1 - dead} survives rank {dead}: {wait if call else ''}"
        f"{name_of(outcome, dead)} was killed by SIGKILL\n"
    )
    # Any other end than a status of 0 would be a fault too.
    assert [event["rank"] for event in outcome.events("fault")] == [dead]


@functools.cache
def clean_bits():
    bits = run(HALOS, "sharded").succeeded().by_rank("bits")
    assert len(set(bits.values())) == 4
    return bits


@on_every_transport
@pytest.mark.parametrize("mode", ["sharded", "per_rank"])
@pytest.mark.parametrize("point", ["idle", "send", "collective", "update"])
def test_a_loop_of_puts_and_counters_has_the_same_bits_after_kills(mode, point):
    faults = [f"kill:rank={rank},step={step},at={point}" for rank, step in [(2, 0), (0, 3), (2, 7)]]
    outcome = run(HALOS, mode, inject=faults).succeeded()
    assert outcome.by_rank("bits") == clean_bits()
    assert [event["rank"] for event in outcome.events("fault")] == [2, 0, 2]
    assert outcome.events("warning") == []


@pytest.mark.parametrize(
    ("fault", "flags"),
    [
        ("kill:rank=1,step=3,at=after", ()),
        ("freeze:rank=1,step=3,at=send", QUICK_HEARTBEAT),
        ("slow:rank=1,step=3,at=collective,for=1h", ("--timeout", "2s")),
    ],
    ids=["interlude", "freeze", "late"],
)
def test_the_loop_survives_other_faults_and_only_the_culprit_is_replaced(fault, flags):
    outcome = run(HALOS, "sharded", inject=[fault], flags=flags).succeeded()
    assert outcome.by_rank("bits") == clean_bits()
    assert [event["rank"] for event in outcome.events("fault")] == [1]
