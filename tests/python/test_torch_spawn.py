"""The backend in processes that the script starts itself."""

import os
import subprocess
import sys

from clusters import free_port
from python_jobs import DEADLINE, HERE, SCRIPTS, Outcome, launch

SCRIPT = SCRIPTS / "spawned.py"


def spawn(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, SCRIPT, *arguments],
        env={**os.environ, "PYTHONPATH": str(HERE), **variables},
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, done.stderr, []).succeeded()


def assert_one_job(outcome):
    totals = outcome.by_rank("total")
    assert sorted(totals) == [0, 1, 2] and totals[0][0] == 6
    assert totals[0] == totals[1] == totals[2]


def test_spawned_ranks_meet_at_the_master():
    outcome = spawn("spawn", "env://", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free_port()))
    assert_one_job(outcome)
    assert "standfast" not in outcome.stderr


def test_forked_ranks_meet_in_a_file_and_outlive_rank_0(tmp_path):
    outcome = spawn("fork", f"file://{tmp_path}/store", "0")
    assert_one_job(outcome)
    assert outcome.by_rank("error") == {1: ["PeerFailed", [0]], 2: ["PeerFailed", [0]]}


def test_ranks_that_one_rank_of_another_job_forks():
    outcome = launch(SCRIPT, "fork", "env://", ranks=1, torch=True).succeeded()
    assert_one_job(outcome)
    assert "standfast" not in outcome.stderr
