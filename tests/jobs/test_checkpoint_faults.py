"""Kills, damage and bad disks never lose the previous checkpoint, and never load wrong data.

The program checks every byte of its state before each step, and fails if one is wrong.
"""

import itertools
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from real_jobs import until
from shelves import (
    STORED,
    VERSION_1,
    Shelf,
    first_step,
    flip,
    name_at,
    read_manifest,
    refusal,
    resuming,
    steps_of,
)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounting takes root")


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


def changes_of(outcome):
    """The job's calls that change the folder, in their order, each with its path."""
    changes = [report["value"].split(" ", 2) for report in outcome.reports("change")]
    return [(call, Path(path)) for _, call, path in sorted(changes, key=lambda c: int(c[0]))]


def test_the_whole_job_is_killed_before_each_call_in_turn(shelf, tmp_path):
    """The job opens the folder, writes a checkpoint, and deletes the only other one."""
    options = {"ranks": 2, "keep": 1}
    shelf.run("plain=1", "steps=1", **options).succeeded()

    def resumes_at(halt):
        copy = Shelf(tmp_path / str(halt), copy_of=shelf.path)
        with copy.start("plain=1", "steps=2", f"halt={halt}", **options) as job:
            job.until(lambda seen: seen.reports("halted") or seen.status is not None)
        assert copy.sealed()
        for checkpoint in copy.sealed():
            read_manifest(checkpoint)
        resumed = copy.run("plain=1", "steps=3", **options).succeeded()
        assert (resumed.stderr, copy.steps()) == (resuming(first_step(resumed)), [3])
        return first_step(resumed)

    whole = Shelf(tmp_path / "whole", copy_of=shelf.path)
    changes = changes_of(whole.run("plain=1", "steps=2", "log=1", **options).succeeded())
    assert {call for call, _ in changes} == {"mkdir", "write", "fsync", "rename", "remove"}
    with ThreadPoolExecutor(2) as pool:
        steps = list(pool.map(resumes_at, range(1, len(changes) + 1)))
    assert (steps[0], steps[-1], set(steps)) == (1, 2, {1, 2})


def test_all_is_synced_before_it_has_its_name_and_before_anything_is_deleted(shelf):
    """What a kill cannot show, since the page cache outlives it."""
    changes = changes_of(shelf.run("steps=1", "log=1", keep=1).succeeded())
    draft = shelf.path / f"{name_at(1, 1)}.partial-1"
    sealing = changes.index(("rename", draft))

    def last_write(file):
        return max(at for at, change in enumerate(changes) if change == ("write", file))

    for name in [*read_manifest(shelf.path / name_at(1, 1))["files"], "manifest.json"]:
        is_index = name.startswith("rank") and name.endswith(".json")
        file = draft / (name + ".new" if is_index else name)
        end = changes.index(("rename", file)) if is_index else sealing
        assert ("fsync", file) in changes[last_write(file) : end]
    assert ("fsync", draft) in changes[last_write(draft / "manifest.json") : sealing]
    deleting = changes.index(("rename", shelf.path / name_at(1, 0)))
    assert ("fsync", shelf.path) in changes[sealing:deleting]


@pytest.mark.parametrize("seed", range(6))
def test_a_rank_is_killed_at_a_seeded_call(shelf, seed):
    # All of these come after the first checkpoint, and before the last.
    call = random.Random(seed).randrange(150, 400)
    outcome = shelf.run("steps=12", f"plain={seed % 2}", f"die={call}", every=1).succeeded()
    assert len(outcome.events("repair")) == 1
    assert outcome.by_rank("taken") == dict.fromkeys(range(4), 12)
    assert shelf.steps()[-1] == 12


def test_what_a_kill_leaves_is_deleted_before_the_next_checkpoint_needs_the_room(shelf):
    kill = "kill:rank=2,step=2,at=checkpoint"
    with shelf.start("paced", "steps=3", "log=1", inject=[kill], keep=9) as job:
        for step in (0, 1):
            job.open_gate(f"go{step}")
        job.until(lambda seen: "killed by SIGKILL" in seen.stderr)
        job.open_gate("go2")
        changes = changes_of(job.finish().succeeded())
    assert shelf.steps() == [0, 2, 3]
    file = "set-2-shard-2-rank-2.safetensors"
    cut_short, again = (shelf.path / f"{name_at(view, 2)}.partial-1" for view in (1, 2))
    assert changes.index(("remove", cut_short / file)) < changes.index(("write", again / file))


def test_calls_that_fail_are_warnings(shelf):
    outcome = shelf.run("plain=1", "steps=60", "fail=67", ranks=2, every=1, keep=99).succeeded()
    assert "Input/output error" in outcome.stderr
    written = shelf.steps()
    assert 0 < len(written) < 61
    for step in set(range(61)) - set(written):
        assert f"{name_at(1, step)} was not written" in outcome.stderr


HARMS = {
    "missing": Path.unlink,
    "empty": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, file.stat().st_size - 1),
    "longer": lambda file: file.write_bytes(file.read_bytes() + b" "),
    "first byte": lambda file: flip(file, 0),
    "header or checksum": lambda file: flip(file, min(12, file.stat().st_size - 2)),
    "middle": lambda file: flip(file, file.stat().st_size // 2),
    "last byte": lambda file: flip(file, -1),
}


def test_each_file_is_damaged_in_each_way(shelf):
    """Each checkpoint but the first gets one harm, so that one job has to pass over them all."""
    shelf.run("steps=0", ranks=2).succeeded()
    files = sorted(file.name for file in shelf.sealed()[0].iterdir())
    cases = list(itertools.product(files, HARMS.values()))
    cases += [("manifest.json", lambda file: flip(file, file.read_text().index('"version"') + 11))]
    shelf.run(f"steps={len(cases)}", ranks=2, every=1, keep=999).succeeded()
    damaged = shelf.sealed()[-len(cases) :]
    for checkpoint, (file, harm) in zip(damaged, cases, strict=True):
        harm(checkpoint / file)

    outcome = shelf.run("steps=1", ranks=2, keep=999).succeeded()
    assert steps_of(outcome) == [0]
    assert len(outcome.stderr.replace(resuming(0), "").splitlines()) == len(cases)
    for checkpoint, (file, _) in zip(damaged, cases, strict=True):
        assert f"the checkpoint {checkpoint} is damaged: {file} " in outcome.stderr
    assert shelf.run("steps=2", ranks=2, keep=1).succeeded().stderr == resuming(1)
    assert shelf.steps() == [2]


@pytest.mark.parametrize("file", ["manifest.json", "rank-0.json", "set-0-shard-0-rank-0.safe"])
def test_all_ranks_pass_over_what_only_one_reads_wrongly(shelf, file):
    shelf.run("steps=4").succeeded()
    outcome = shelf.run("victim=3", f"misread={name_at(1, 4)}/{file}").succeeded()
    assert all(steps_of(outcome, rank) == [2, 3, 4, 5] for rank in range(4))
    (warning,) = outcome.stderr.replace(resuming(2), "").splitlines()
    assert f"{name_at(1, 4)} is damaged: {file}" in warning
    assert warning.endswith("(found by rank 3)")


def test_if_all_are_damaged_the_job_does_not_start_over(tmp_path):
    shelf = Shelf(tmp_path, copy_of=VERSION_1)
    flip(shelf.sealed()[0] / "set-2-shard-3-rank-3.safetensors", -1)
    before = shelf.contents()
    outcome = shelf.run()
    assert f"every checkpoint in {shelf.path} that would do is damaged" in refusal(outcome)
    assert outcome.by_rank("untouched") == dict.fromkeys(range(4), 1)
    assert shelf.contents() == before


@pytest.mark.parametrize("below", ["", "below"])
def test_a_file_in_place_of_the_folder_is_refused(tmp_path, below):
    shelf = Shelf(tmp_path)
    shelf.path.write_text("mine")
    shelf.path /= below
    outcome = shelf.run()
    assert outcome.status not in (0, 75)
    assert not outcome.reports("step")
    assert str(shelf.path) in outcome.stdout + outcome.stderr
    assert (tmp_path / "ckpt").read_text() == "mine"


class SmallDisk:
    """A tmpfs on the shelf's folder, in a mount namespace that lasts as long as one process."""

    def __init__(self, shelf, options):
        shelf.path.mkdir()
        script = f'mount -t tmpfs -o {options} none "$0" && echo && exec cat'
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script, shelf.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline()
        self.via = ["nsenter", "--mount", "--target", self._holder.pid, "--wd=."]
        self.shelf = Shelf(Path(f"/proc/{self._holder.pid}/root{shelf.path.parent}"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def free_bytes(self):
        facts = os.statvfs(self.shelf.path)
        return facts.f_bfree * facts.f_bsize


@needs_root
@pytest.mark.parametrize("room", [0, 2**19, 2**20 + 2**15])
def test_a_full_disk_is_a_warning_and_leaves_no_partial_data(shelf, room):
    """With no room, with room for some ranks' files, and with room for nearly all."""
    large = "rows=65536"  # 1 MiB
    with SmallDisk(shelf, "size=8m") as disk:
        shelf.run(large, "steps=1", keep=1, via=disk.via).succeeded()
        before = disk.shelf.contents()
        filler = disk.shelf.path / "filler"
        filler.write_bytes(bytes(disk.free_bytes() - room))
        with shelf.start(large, "paced", "steps=4", keep=1, via=disk.via) as job:
            job.open_gate("go1")
            job.until(lambda seen: "step-000000002 was not written" in seen.stderr)
            until(lambda: not list(disk.shelf.path.glob("*.partial-*/*rank*")))
            assert "No space left on device" in job.so_far().stderr
            assert disk.shelf.contents().items() >= before.items()
            filler.unlink()
            for step in (2, 3):
                job.open_gate(f"go{step}")
            outcome = job.finish().succeeded()
        assert steps_of(outcome) == [1, 2, 3]
        assert outcome.stderr.count("step-000000002 was not written") == 1
        assert disk.shelf.steps() == [4]


@needs_root
def test_a_disk_with_no_room_for_a_folder_is_a_warning(shelf):
    with SmallDisk(shelf, "nr_inodes=1") as disk:
        outcome = shelf.run("steps=1", via=disk.via).succeeded()
    assert "was not written: cannot make its folder: No space left on device" in outcome.stderr


@needs_root
def test_a_folder_that_cannot_be_written_is_refused(shelf):
    with SmallDisk(shelf, "ro") as disk:
        text = refusal(shelf.run(via=disk.via))
    assert f"{shelf.path}: it cannot be written: Read-only file system" in text


@needs_root
def test_a_folder_that_not_all_ranks_share_is_refused(shelf):
    shelf.path.mkdir()
    apart = f'unshare --mount sh -c \'mount -t tmpfs none "$1" && exec "$0"\' "$0" {shelf.path}'
    script = f'[ "$RANK" = 2 ] && exec {apart}; exec "$0"'
    text = refusal(shelf.run(program=["sh", "-c", script, STORED]))
    assert "not the same folder on all hosts, which must share it (found by rank 2)" in text
    assert shelf.names() == []
