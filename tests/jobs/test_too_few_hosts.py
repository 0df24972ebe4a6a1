"""Hosts are lost, and with them more than a standby and the survivors' memory can make good."""

import pytest
from long_runs import STEPS, Pace, check_resumes, committed, on_hosts, uninterrupted
from real_jobs import until

SAMPLES = 239


@pytest.mark.parametrize(("words", "absent"), [((), [1]), (("count=2", "shift=2"), [0, 1])])
def test_the_job_shrinks_and_grows_again_and_sees_every_sample_once(words, absent):
    flags = ["--min-ranks", 2, "--rejoin-timeout", "1h"]
    with on_hosts(f"samples={SAMPLES}", *words, hosts=(1, 1, 2), flags=flags) as cluster:
        pace = Pace(cluster)
        cluster.kill(cluster.hosts[1])
        pace.until("recovered")
        cluster.add(1)
        pace.until("grown")
        outcome = pace.finish().succeeded()
    assert [event["rank"] for event in outcome.events("dropped")] == absent
    assert [len(event["members"]) for event in outcome.events("repair")] == [4 - len(absent), 4]
    assert outcome.by_rank("seen") == {rank: [1] * SAMPLES for rank in range(4)}
    assert sorted(report["value"] for report in outcome.reports("sample")) == list(range(SAMPLES))


def test_a_job_that_stays_small_succeeds_without_its_absent_rank():
    with on_hosts("samples=50", flags=["--min-ranks", 3]) as cluster:
        pace = Pace(cluster)
        cluster.kill(cluster.hosts[0])
        cluster.events("fault")
        outcome = pace.finish().succeeded()
    assert outcome.by_rank("seen") == {rank: [1] * 50 for rank in (1, 2, 3)}


@pytest.mark.parametrize("words", [(), ("sharded=3000",)])
def test_a_job_that_may_not_shrink_is_dumped_after_the_rejoin_timeout(tmp_path, words):
    flags = ["--checkpoint-dir", tmp_path, "--rejoin-timeout", "200ms"]
    with on_hosts(*words, flags=flags) as cluster:
        pace = Pace(cluster)
        cluster.kill(cluster.hosts[1])
        outcome = pace.finish()
    assert "no host came to take ranks 1-2 within 200 ms" in outcome.events("dumped")[0]["reason"]
    check_resumes(outcome, tmp_path, *words, exact=not words)


def test_in_snapshot_mode_a_lost_hosts_shards_come_from_its_buddy():
    words = ("sharded=20000",)
    with on_hosts(*words, standbys=1) as cluster:
        pace = Pace(cluster)
        cluster.kill(cluster.hosts[1])
        outcome = pace.finish().succeeded()
    assert [event["origin"] for event in outcome.events("repair")] == ["snapshot"]
    assert outcome.by_rank("bits") == uninterrupted(*words)


def test_after_the_loss_of_a_host_and_its_buddy_all_load_the_checkpoint(tmp_path):
    flags = ["--checkpoint-dir", tmp_path, "--checkpoint-every", 2]
    with on_hosts(hosts=(1, 1, 1, 1), standbys=2, flags=flags) as cluster:
        pace = Pace(cluster)
        until(lambda: list(tmp_path.glob("view-*-step-000000002")))
        until(lambda: sum(path.stat().st_size > 0 for path in tmp_path.glob(".setup/*")) == 4)
        cluster.kill(cluster.hosts[1])
        cluster.kill(cluster.hosts[2])
        outcome = pace.finish().succeeded()
    assert outcome.events("repair")[-1]["origin"] == "checkpoint"
    assert outcome.events("warning") == []
    assert committed(outcome)[0] == sorted([2, *range(STEPS)])
    assert outcome.by_rank("bits") == uninterrupted()
