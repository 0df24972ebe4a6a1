"""`standfast status`, and the naming of stragglers."""

import itertools
import json
import select
import signal
import subprocess

import pytest
from real_jobs import COMMAND, DEADLINE, send
from steering import ctl, unique_name
from watching import Watched, ask


def test_it_shows_ranks_hosts_steps_and_faults():
    with Watched("trains", hosts=(2, 1, 1), standbys=1) as job:
        job.job.assembled()
        before = job.until(lambda seen: (seen["step"] or 0) > 5 and seen["useful_share"])
        assert (before["name"], before["phase"], before["faults"]) == (job.name, "looping", 0)
        assert {rank["rank"]: rank["pid"] for rank in before["ranks"]} == job.pids
        assert [host["ranks"] for host in before["hosts"]] == [[0, 1], [2], [3], []]
        assert [host["role"] for host in before["hosts"]] == ["working"] * 3 + ["standby"]
        assert sum(host["controller"] for host in before["hosts"]) == 1

        send(job.pids[2], signal.SIGKILL)
        after = job.until(lambda seen: seen["repairs"] == 1)
        assert (after["faults"], after["view"]) == (1, before["view"] + 1)
        assert after["ranks"][2]["pid"] not in (0, job.pids[2])
        text = job.text("status")
        assert "4 ranks on 4 hosts, 0 spares, 1 fault, 1 repair\n" in text
        assert text.endswith(f"pid {job.pids[2]}) was killed by SIGKILL\n")
        job.finish()


def test_a_pause_is_no_useful_time():
    with Watched("trains") as job:
        job.until(lambda seen: seen["loop_seconds"] > 1 and seen["useful_share"] > 0.8)
        ctl("pause", "--name", job.name)
        seen = job.until(lambda seen: seen["useful_share"] < 0.6)
        assert seen["phase"] == "paused"
        assert [rank["state"] for rank in seen["ranks"]] == ["held"] * 4
        assert "No rank is seen to hold up another" in job.text("why")
        ctl("continue", "--name", job.name)
        job.finish()


def test_watch_goes_on_until_the_job_ends():
    with Watched("trains") as job:
        words = [COMMAND, "status", "--name", job.name, "--watch", "--json", "--interval", "100MS"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as watch:
            try:
                steps = (json.loads(line)["step"] or 0 for line in watch.stdout)
                assert select.select([watch.stdout], [], [], DEADLINE)[0]
                first = next(steps)
                assert any(step > first for step in itertools.islice(steps, 10 * DEADLINE))
                job.finish()
                watch.communicate(timeout=DEADLINE)
            finally:
                watch.kill()
    assert watch.returncode == 0


@pytest.mark.parametrize("verb", ["status", "why"])
def test_no_such_job(verb):
    done = ask(verb, name := unique_name())
    assert (done.returncode, done.stdout) == (2, "")
    assert f"no running job named '{name}'" in done.stderr


def test_a_rank_that_is_30_percent_slower_is_named_and_migrated():
    with Watched("trains", 2, hosts=(2, 1, 1), flags=["--migrate-stragglers"]) as job:
        (named,) = job.job.events("straggler")
        assert (named["rank"], named["pid"]) == (2, job.pids[2])
        assert 0.1 <= named["share"] < 0.4  # 12 ms of 52.
        job.job.events("migrated")
        job.until(lambda seen: seen["ranks"][2]["pid"] != job.pids[2] and not seen["stragglers"])
        outcome = job.finish()
    assert "is steadily the last to arrive: the others wait for it " in outcome.stderr
    assert [event["rank"] for event in outcome.events("replaced")] == [2]


def test_a_straggler_stays_unless_asked_and_nobody_is_named_in_an_even_run():
    with Watched("trains", 1) as uneven, Watched("trains") as even:
        (named,) = uneven.until(lambda seen: seen["stragglers"])["stragglers"]
        assert named["rank"] == 1
        # The figure is that of the last period, which one stall of the machine can spoil.
        uneven.until(
            lambda seen: any(
                each["rank"] == 1 and 0.004 < each["seconds_per_step"] < 0.030
                for each in seen["stragglers"]
            )
        )
        assert "rank 1 is steadily the last to arrive" in uneven.text("status")
        enough = uneven.json()["loop_seconds"] + 3
        assert even.until(lambda seen: seen["loop_seconds"] > enough)["stragglers"] == []
        assert even.finish().events("straggler") == []
        assert uneven.finish().events("replaced") == []
