"""What a rank sees of a world that shrinks and grows, and a world of one's own settings."""

import os
import signal
import subprocess

import pytest
from real_jobs import BUILD, DEADLINE, LINKS, Job
from steering import ctl, unique_name

RESIZING = BUILD / "tests" / "jobs" / "resizing"


@pytest.mark.parametrize("transport", ["shm", LINKS])
def test_groups_messages_and_fences_follow_the_world(transport):
    name = unique_name()
    with Job(RESIZING, flags=["--name", name, "--min-ranks", 2, "--transport", transport]) as job:
        reports = 0

        def expect(members, reporters):
            nonlocal reports
            reports += reporters
            pids = job.reported("world", reports)
            for topic, order in (("world", members), ("backwards", members[::-1])):
                latest = job.so_far().reports(topic)[reports - reporters :]
                assert [report["value"] for report in latest] == [order] * reporters
            return pids

        expect([0, 1, 2, 3], 4)
        ctl("shrink", "--rank", 1, "--name", name)
        pids = expect([0, 2, 3], 3)
        os.kill(pids[2], signal.SIGKILL)  # Its replacement repeats a set-up of four ranks.
        expect([0, 2, 3], 1)
        ctl("shrink", "--rank", 0, "--name", name)
        expect([2, 3], 2)
        ctl("grow", "--name", name)
        expect([0, 1, 2, 3], 4)
        job.open_gate("end")
        assert job.finish().succeeded().by_rank("outcome") == dict.fromkeys(range(4))


@pytest.mark.parametrize("setting", ["CHECKPOINT_EVERY", "CHECKPOINT_KEEP", "VERIFY_EVERY"])
def test_a_world_of_one_refuses_a_bad_setting(setting, tmp_path):
    env = {**os.environ, "STANDFAST_CHECKPOINT_DIR": str(tmp_path), f"STANDFAST_{setting}": "soon"}
    ended = subprocess.run(
        [RESIZING], env=env, capture_output=True, text=True, timeout=DEADLINE, check=False
    )
    assert ended.returncode != 0
    assert f"STANDFAST_{setting}" in ended.stderr
    assert "soon" in ended.stderr
