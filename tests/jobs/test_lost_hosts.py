"""A whole host is lost. The run ends with the bits of one on a single host, or with a reason."""

import signal

import pytest
from clusters import Cluster, free_port
from real_jobs import FAULTY, PROTECTED, QUICK_HEARTBEAT, name_of, one_error, send, state_of
from test_repair import STEPS, check_repaired, clean_bits

SHAPE = (1, 2, 1)
RANKS = ([0], [1, 2], [3])
SILENT = "has been silent for 1 s"


def paced(*words, flags=(), hosts=SHAPE, **options):
    return Cluster(
        PROTECTED, "paced", *words, hosts=hosts, flags=[*QUICK_HEARTBEAT, *flags], **options
    )


def finish(cluster, words=()):
    cluster.release(STEPS)
    outcome = cluster.finish().succeeded()
    assert outcome.by_rank("bits") == clean_bits(*words)
    return outcome


def lost_ranks(outcome):
    return sorted(event["rank"] for event in outcome.events("fault"))


def guarded(cluster, step):
    """Rank 0 waits in this step, and every standby has joined."""
    cluster.assembled()
    cluster.advance(step)


def test_ranks_are_replaced_on_their_own_hosts():
    faults = ["kill:rank=2,step=2", "kill:rank=0,step=4,at=update", "freeze:rank=3,step=6"]
    with Cluster(PROTECTED, "groups=1", hosts=SHAPE, flags=QUICK_HEARTBEAT, inject=faults) as job:
        check_repaired(job.finish(), [2, 0, 3], ["groups=1"])


@pytest.mark.parametrize(("node", "number"), [(0, "SIGKILL"), (1, "SIGKILL"), (2, "SIGSTOP")])
def test_a_standby_takes_the_ranks_of_a_lost_host(node, number):
    with paced("groups=1", standbys=1, flags=["--max-restarts", 1]) as cluster:
        guarded(cluster, 3)
        agents = [host.agent() for host in cluster.hosts]
        cluster.signal_host(cluster.hosts[node], signal.Signals[number])
        outcome = finish(cluster, ["groups=1"])
    assert lost_ranks(outcome) == RANKS[node]
    assert [(e["agent"], e["cause"]) for e in outcome.events("host_lost")] == [
        (agents[node], SILENT)
    ]
    first, *later = (event["agent"] for event in outcome.events("controller"))
    # The second host stands first, but the third wins if the second is held up for a beat.
    assert first == agents[0] and later in ([agents[1:2], agents[2:3]] if node == 0 else [[]])
    assert outcome.by_rank("holders") == {r: "or" if r in RANKS[node] else "o" for r in range(4)}


def test_large_per_rank_state_comes_from_the_buddy():
    with paced("ballast=700000", standbys=1) as cluster:
        guarded(cluster, 2)
        cluster.kill(cluster.hosts[1])
        finish(cluster, ["ballast=700000"])


def test_every_first_host_is_lost_in_turn():
    ports = [free_port() for _ in range(6)]
    with paced(endpoints=",".join(f"127.0.0.1:{port}" for port in ports)) as cluster:
        for node in range(3):
            cluster.add(None)
            guarded(cluster, 1 + 2 * node)
            cluster.kill(cluster.hosts[node])
            cluster.advance(2 + 2 * node)
        assert lost_ranks(finish(cluster)) == [0, 1, 2, 3]


@pytest.mark.parametrize("node", [0, 1])
def test_a_host_that_is_started_again_finds_the_job(node):
    with paced(start=False) as cluster:
        cluster.add(0)
        cluster.hosts[0].until(lambda _: listens(cluster))
        cluster.add(1)
        cluster.add(2)
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[node])
        cluster.add(node)
        assert lost_ranks(finish(cluster)) == RANKS[node]


def listens(cluster):
    port = int(cluster.endpoints.rpartition(":")[2])
    with open("/proc/net/tcp") as table:
        return f":{port:04X} 00000000:0000 0A" in table.read()


def test_the_controllers_host_dies_during_a_repair():
    faults = ["kill:rank=3,step=2", "slow:rank=3,at=repair,for=200ms"]
    with paced(standbys=1, inject=faults) as cluster:
        guarded(cluster, 1)
        cluster.release(3)
        cluster.events("injected", 2)
        cluster.kill(cluster.hosts[0])
        assert lost_ranks(finish(cluster)) == [0, 3]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("node", [0, 1])
def test_a_host_whose_launcher_is_ended_leaves_at_once(node, number):
    with paced(standbys=1, flags=["--heartbeat-timeout", 20]) as cluster:
        guarded(cluster, 3)
        leaving = cluster.hosts[node]
        cluster.lost.append(leaving)
        send(leaving.launcher.pid, number)
        assert leaving.finish().status in (128 + number, -number)
        outcome = finish(cluster)
    assert [event["cause"][:9] for event in outcome.events("host_lost")] == ["has left:"]


def test_a_signal_to_every_host_ends_the_job_with_no_repair():
    with paced(standbys=1, flags=["--heartbeat-timeout", 100]) as cluster:
        guarded(cluster, 3)
        for host in cluster.hosts:
            send(host.launcher.pid, signal.SIGTERM)
        outcome = cluster.finish()
    assert outcome.status == 128 + signal.SIGTERM and outcome.events("repair") == []


def test_a_lost_standby_disturbs_nothing():
    with paced(standbys=1) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[3])
        cluster.events("host_lost")
        outcome = finish(cluster)
    assert lost_ranks(outcome) == outcome.events("decision") == []


def test_with_no_host_to_take_its_ranks_the_job_ends():
    with paced(flags=["--rejoin-timeout", "300ms"]) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[2])
        cluster.release(STEPS)
        outcome = cluster.finish()
    error = one_error(outcome, "outcome", [0, 1, 2])
    assert outcome.status == 1 and error["ranks"] == [3]
    assert error["text"].startswith(f"{name_of(outcome, 3)} was lost with its host, which {SILENT}")
    assert "no host came to take rank 3 within 300 ms" in error["text"]


def test_the_wait_for_a_host_is_announced_and_outlasts_the_timeout():
    with paced(flags=["--timeout", 2, "--rejoin-timeout", 3, "--max-restarts", 1]) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[2])
        cluster.release(STEPS)
        outcome = cluster.finish()
    (warning,) = outcome.events("warning")
    assert warning["text"] == "no host has room for rank 3; waiting up to 3 s for one to join"
    assert lost_ranks(outcome) == [3] and "no host came" in outcome.events("gave_up")[0]["reason"]


def test_a_replacement_on_a_standby_starts_with_its_predecessors_place():
    script = 'echo place $RANK $LOCAL_RANK $GROUP_RANK >&2; exec "$@"'
    program = ("sh", "-c", script, "sh", PROTECTED, "paced")
    with Cluster(*program, hosts=SHAPE, standbys=1, flags=QUICK_HEARTBEAT) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[1])
        outcome = finish(cluster)
    assert outcome.stderr.count("place 1 0 1\n") == outcome.stderr.count("place 2 1 1\n") == 2


def test_a_host_that_is_lost_along_with_its_buddy_ends_the_job():
    with paced(hosts=(1, 1, 1, 1), standbys=2) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[1])
        cluster.kill(cluster.hosts[2])
        cluster.release(STEPS)
        outcome = cluster.finish()
    assert outcome.status != 0
    error = one_error(outcome, "outcome", [0, 3])
    assert "no host has a copy of the per-rank state of rank 1" in error["text"]


def test_of_two_hosts_only_the_lowest_goes_on_alone():
    with paced(hosts=(2, 2)) as cluster:
        guarded(cluster, 3)
        cluster.kill(cluster.hosts[0])
        outcome = cluster.finish()
    assert outcome.status == 1 and outcome.reports("bits") == []
    assert "cut off from a quorum of the job's hosts for 3 s" in outcome.stderr


def test_outside_the_loop_all_survivors_get_one_error_that_names_its_ranks():
    words = ("lose", "how=freeze", "victim=0", "kind=3", "count=4")
    with Cluster(FAULTY, *words, hosts=SHAPE, flags=["--heartbeat-timeout", 2]) as cluster:
        (pid,) = (event["pid"] for event in cluster.hosts[0].events("started"))
        cluster.until(lambda _: state_of(pid) == "T")
        cluster.kill(cluster.hosts[0])
        outcome = cluster.finish()
    error = one_error(outcome, "first", [1, 2, 3])
    assert (outcome.status, error["kind"], error["ranks"]) == (1, "peer_failed", [0])
    assert error["text"].endswith("was lost with its host, which has been silent for 2 s")


def test_a_deadline_says_what_a_rank_on_another_host_was_doing():
    with paced(flags=["--timeout", 2, "--max-restarts", 0]) as cluster:
        cluster.advance(2)
        (decision,) = cluster.events("decision")
    assert decision["ranks"] == [0]
    assert (
        "did not arrive within 2 s, and is in its own code, after step commit" in decision["error"]
    )
