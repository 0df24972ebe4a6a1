"""Which checkpoint a job loads, and which ones it keeps."""

import os
import shutil
import subprocess
import uuid

import pytest
from real_jobs import COMMAND, DEADLINE, until
from shelves import (
    STORED,
    Shelf,
    first_step,
    name_at,
    read_manifest,
    refusal,
    resuming,
    rewrite_manifest,
    steps_of,
)


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_job_resumes_with_the_same_bits(shelf, tmp_path, ranks):
    assert shelf.run("plain=1", "steps=5", ranks=ranks).succeeded().stderr == ""
    assert shelf.steps() == [2, 4, 5]
    resumed = shelf.run("plain=1", "steps=8", ranks=ranks).succeeded()
    assert (steps_of(resumed), resumed.stderr) == ([5, 6, 7], resuming(5))
    assert shelf.steps() == [5, 6, 8]
    assert read_manifest(shelf.sealed()[-1])["view"] > 1

    straight = Shelf(tmp_path / "with" / "parents")
    straight.run("plain=1", "steps=8", ranks=ranks).succeeded()
    ours, theirs = (read_manifest(one.sealed()[-1])["files"] for one in (shelf, straight))
    state = [name for name in theirs if not name.endswith(".json")]
    assert [ours[name] for name in state] == [theirs[name] for name in state]


def test_a_higher_view_overrules_a_higher_step(shelf, tmp_path):
    cut_off = Shelf(tmp_path / "cut_off")
    cut_off.run("steps=8").succeeded()
    shelf.run("steps=2").succeeded()
    shelf.run("steps=4").succeeded()
    shutil.move(cut_off.path / name_at(1, 8), shelf.path)
    assert steps_of(shelf.run("steps=6").succeeded()) == [4, 5]


def test_another_jobs_checkpoints_cost_this_one_none_of_its_own(shelf):
    with shelf.start("paced", "steps=4", keep=1) as job:
        until((shelf.path / name_at(1, 0)).exists)
        shelf.run("steps=2", keep=1).succeeded()
        for step in range(4):
            job.open_gate(f"go{step}")
        assert f"another job has written to {shelf.path}" in job.finish().succeeded().stderr
    assert shelf.names() == [name_at(1, 2), name_at(1, 4), name_at(2, 2)]


def test_a_checkpoint_that_may_not_be_read_is_not_taken_for_damaged(shelf):
    shelf.run("steps=4").succeeded()
    before = shelf.names()
    (shelf.sealed()[-1] / "rank-1.json").chmod(0)
    # Root reads anything, unless it gives that right up.
    bounded = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    outcome = shelf.run("steps=6", program=(*bounded, STORED))
    assert "cannot open rank-1.json: Permission denied" in refusal(outcome)
    assert shelf.names() == before


def test_views_count_on_from_anything_in_the_folder(shelf):
    (shelf.path / f"{name_at(41, 9)}.partial-1").mkdir(parents=True)
    assert first_step(shelf.run("steps=1").succeeded()) == 0
    assert shelf.steps() == [0, 1]
    assert all(read_manifest(checkpoint)["view"] > 41 for checkpoint in shelf.sealed())


def test_a_job_that_went_back_never_returns_to_what_it_left(shelf):
    outcome = shelf.run("steps=8", "nan=7", "back_to=3", "again=3", keep=9).succeeded()
    assert steps_of(outcome) == [*range(8), 2, 3, *range(2, 8)]
    left = [name for name in shelf.names() if name.endswith(".abandoned")]
    assert left == [f"{name_at(1, step)}.abandoned" for step in (4, 6)]
    shelf.run("steps=10", keep=1).succeeded()
    assert shelf.steps() == [10]


def test_the_last_verified_one_stays(shelf):
    shelf.run("steps=4").succeeded()
    rewrite_manifest(shelf.sealed()[-1], verified=False)
    shelf.run("steps=10", keep=1, flags=["--verify-every", 0]).succeeded()
    assert shelf.steps() == [2, 10]
    assert [read_manifest(checkpoint)["verified"] for checkpoint in shelf.sealed()] == [True, False]


def test_a_broken_one_does_not_count_among_those_kept(shelf):
    with shelf.start("paced", "steps=4", keep=2) as job:
        for step in (0, 1):
            job.open_gate(f"go{step}")
        until((shelf.path / name_at(1, 2)).exists)
        (shelf.path / name_at(1, 2) / "rank-1.own").unlink()
        for step in (2, 3):
            job.open_gate(f"go{step}")
        job.finish().succeeded()
    assert shelf.names() == [name_at(1, step) for step in (0, 2, 4)]


def test_nothing_of_the_users_is_touched(shelf, tmp_path):
    shelf.run("steps=4").succeeded()
    pinned, linked, _ = shelf.sealed()
    linked.symlink_to(shutil.move(linked, tmp_path))
    theirs = [pinned / "notes.txt", shelf.path / "log.txt", shelf.path / "view-1-step-1" / "failed"]
    theirs += [shelf.path / f"{name_at(1, 1)}.best" / "manifest.json"]
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    shelf.run("steps=8", keep=1).succeeded()
    assert all(file.read_text() == "mine" for file in theirs)
    (pinned / "notes.txt").unlink()
    assert [read_manifest(checkpoint)["step"] for checkpoint in shelf.sealed()] == [0, 2, 8]


def test_on_a_file_system_that_caches_the_ranks_make_sure(shelf):
    """Those of steps 0 and 4 are sealed by the next, 2 by the load, and 5 at the end."""
    outcome = shelf.run("steps=5", "nan=3", "back_to=3", "caching=1", keep=9).succeeded()
    assert steps_of(outcome) == [0, 1, 2, 3, 2, 3, 4]
    assert shelf.steps() == [0, 2, 4, 5]

    with shelf.start("paced", "steps=8", "caching=1", every=1, keep=1) as job:
        for step in (5, 6):
            job.open_gate(f"go{step}")
        until(lambda: [checkpoint.name[-1] for checkpoint in shelf.sealed()] == ["6"])


def test_a_dump_has_only_the_own_state_of_a_dead_rank(shelf):
    options = {"inject": ["kill:rank=0,step=3"], "flags": ["--max-restarts", 0], "every": 100}
    with shelf.start("paced", "plain=1", **options) as job:
        until(shelf.sealed)  # The kill must not cut the first checkpoint short.
        for step in range(3):
            job.open_gate(f"go{step}")
        assert "the job was saved before step 3" in job.finish().stderr
    assert shelf.steps() == [0, 3]
    files = read_manifest(shelf.sealed()[-1])["files"]
    assert {name for name in files if "rank-0" in name} == {"rank-0.json", "rank-0.own"}
    resumed = shelf.run("plain=1").succeeded()
    assert steps_of(resumed) == [3, 4, 5]
    assert resumed.by_rank("taken") == dict.fromkeys(range(4), 6)


def test_a_shrunk_job_and_the_full_one_load_each_others(shelf):
    name = f"test-{uuid.uuid4().hex}"

    def ask(*wish):
        subprocess.run([COMMAND, "ctl", *wish, "--name", name], check=True, timeout=DEADLINE)

    flags = ["--name", name, "--min-ranks", 2]
    with shelf.start("slow", "plain=1", "steps=100000", every=100000, flags=flags) as job:
        job.until(lambda seen: 1 in steps_of(seen) and shelf.sealed())
        ask("shrink", "--rank", "1")
        job.open_gate("nan")
        job.until(lambda seen: steps_of(seen).count(1) == 2)
        ask("dump")
        shrunk = job.finish()
    assert shrunk.status == 75
    assert [steps_of(shrunk, rank).count(0) for rank in range(4)] == [2, 1, 2, 2]
    manifest = read_manifest(shelf.sealed()[-1])
    step = manifest["step"]
    assert (manifest["size"], manifest["members"], manifest["position"]) == (4, [0, 2, 3], 3 * step)

    full = shelf.run("plain=1", f"steps={step + 1}").succeeded()
    assert full.by_rank("step") == dict.fromkeys(range(4), step)
    assert full.by_rank("position") == dict.fromkeys(range(4), 3 * step)
    assert full.by_rank("taken") == {0: step + 1, 1: 1, 2: step + 1, 3: step + 1}
