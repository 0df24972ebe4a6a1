"""`standfast drill`, as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from python_jobs import DEADLINE, SCRIPTS, hide_torch
from real_jobs import BUILD, COMMAND, state_of, until

SCRIPT = SCRIPTS / "drilled.py"
REGRESSION, SOLVER = (BUILD / "examples" / name for name in ("regression", "solver"))
TRAIN = Path(__file__).parents[2] / "examples" / "train.py"
SAME, DIFFERENT, BAD_USAGE, NOT_DETERMINISTIC, FAILED, NO_LOOP, NO_FAULT = range(7)
# No freeze is drawn with so long a timeout, so no test waits for one to be found.
NO_FREEZE = ("--heartbeat-timeout", "1m")


class Drills:
    def __init__(self, folder):
        self.work, self.temporary, self._hidden = (folder / n for n in ("work", "tmp", "hidden"))
        for each in (self.work, self.temporary, self._hidden):
            each.mkdir()
        hide_torch(self._hidden)

    def start(self, *words, ranks=2, torch=False):
        env = {**os.environ, "TMPDIR": str(self.temporary), "STANDFAST_PYTHON": sys.executable}
        if not torch:
            env["PYTHONPATH"] = str(self._hidden)
        return subprocess.Popen(
            [str(word) for word in (COMMAND, "drill", "-n", ranks, *NO_FREEZE, *words)],
            cwd=self.work,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def finish(self, drill, status):
        try:
            output, _ = drill.communicate(timeout=3 * DEADLINE)  # For each of its jobs.
        finally:
            drill.kill()
        assert drill.returncode == status, output
        assert status == FAILED or not list(self.temporary.glob("standfast*"))
        return output

    def __call__(self, status, *words, **options):
        return self.finish(self.start(*words, **options), status)


@pytest.fixture
def drill(tmp_path):
    return Drills(tmp_path)


def struck(output):
    return re.findall(r"--inject (\S+)", "".join(re.findall(r"struck:.*\n", output)))


def test_a_right_script_passes_though_it_draws_from_an_unseeded_generator_for_nothing(drill):
    output = drill(SAME, "--seed", 2, SCRIPT, "idly", "streaming")
    assert "--seed 2" in output
    points = {fault.rpartition("at=")[2] for fault in struck(output)}
    assert points == {"idle", "collective", "update", "after", "repair"}, output
    assert {re.search(r"rank=(\d)", fault)[1] for fault in struck(output)} == {"0", "1"}
    assert "after 5 faults" in output
    assert "own words" not in output


def test_no_fault_is_drawn_that_a_break_would_make_fatal_and_a_torn_record_is_skipped(drill):
    output = drill(SAME, "--seed", 1, "--faults", 50, SCRIPT, "breaking", "torn")
    assert max(int(step) for step in re.findall(r"step=(\d+)", output)) < 5


def test_a_forgotten_variable_is_found_at_its_step_piece_and_rank(drill):
    output = drill(DIFFERENT, "--inject", "kill:rank=1,step=4,at=update", SCRIPT, "forgetful")
    assert "DIFFERENT: before step 5, on rank 1: state['count']\n" in output
    assert "was not passed to protect" in output
    assert "per-rank state changed after the commit" in output
    assert struck(output) == ["kill:rank=1,step=4,at=update"]


def test_a_forgotten_variable_that_only_moves_the_end_is_found(drill):
    faults = ["--inject", "kill:rank=0,step=4", "--inject", "kill:rank=1,step=7"]
    output = drill(DIFFERENT, *faults, SCRIPT, "stopping")
    assert "rank 0 is before step 10 where in the first run it is after step 9" in output


def test_a_seeded_global_generator_is_compared(drill):
    output = drill(DIFFERENT, "--inject", "kill:rank=0,step=3,at=update", SCRIPT, "seeded", "late")
    assert "DIFFERENT: before step 4, on rank 0: Python's generator\n" in output


def test_a_script_that_is_not_deterministic_is_told_so_before_any_fault(drill):
    output = drill(NOT_DETERMINISTIC, SCRIPT, "drawing", "forgetful")
    assert "before step 8, on ranks 0-1: state['sum'], weights\n" in output
    assert "draws from Python's generator, which is not seeded" in output
    assert "faulty run" not in output


def test_a_piece_can_be_ignored(drill):
    assert "state['clock']['began']" in drill(NOT_DETERMINISTIC, SCRIPT, "timed")
    flags = ["--ignore", "state.clock", "--ignore", "weight", "--faults", 1]
    assert "--ignore weight fits no piece" in drill(SAME, *flags, SCRIPT, "timed")


def test_with_all_ignored_nothing_passes(drill):
    flags = ["--ignore", "the per-rank state", "--ignore", 'array 0 of "replicated"']
    assert "NO PROTECTED STATE" in drill(NO_LOOP, *flags, REGRESSION)


def test_a_script_that_resumes_from_its_own_file_is_told_so(drill):
    output = drill(NOT_DETERMINISTIC, SCRIPT, "resuming")
    assert "the first run begins at step 0, and the second at step 4" in output


def test_a_program_with_no_loop(drill):
    assert "NO PROTECTED LOOP" in drill(NO_LOOP, SCRIPT, "unprotected")


@pytest.mark.parametrize(
    ("habit", "last_run", "words"),
    [("raising", "clean run 1", "own bug"), ("fragile", "faulty run 1", "no replacement can")],
)
def test_a_run_that_fails_shows_its_end_and_keeps_all_its_output(drill, habit, last_run, words):
    output = drill(FAILED, "--inject", "kill:rank=0,step=5", "--spares", 0, SCRIPT, habit)
    assert re.findall(r"^\w+ run \d", output, re.MULTILINE)[-1] == last_run
    assert words in output
    (kept,) = drill.temporary.iterdir()
    assert str(kept) in output
    assert "own words" in kept.read_text()


@pytest.mark.parametrize(
    ("number", "whole_group"), [(signal.SIGINT, True), (signal.SIGTERM, False)]
)
def test_a_signal_ends_the_job_and_its_folder_goes(drill, number, whole_group):
    running = drill.start(SCRIPT, "waiting")
    try:
        until(lambda: len(list(drill.work.iterdir())) == 2)
    finally:
        (os.killpg if whole_group else os.kill)(running.pid, number)
    assert f"ended by {number.name}" in drill.finish(running, 128 + number)
    assert not any(state_of(file.name.removeprefix("waiting-")) for file in drill.work.iterdir())


def test_a_seed_repeats_the_faults_of_a_cpp_program(drill):
    first, again, other = (
        struck(drill(SAME, "--seed", seed, "--faults", 4, "--rounds", 2, REGRESSION))
        for seed in (7, 7, 8)
    )
    assert len(first) == 8
    assert first[:4] != first[4:]
    assert first == again != other


def test_steps_that_come_again_after_a_snapshot_are_no_difference(drill):
    assert len(struck(drill(SAME, "--seed", 1, SOLVER, ranks=3))) == 5


def test_a_replacement_that_runs_no_step_is_compared_at_the_end(drill):
    drill(SAME, "--inject", "kill:rank=0,step=199,at=update", REGRESSION)
    output = drill(DIFFERENT, "--inject", "flip:rank=1,step=199,at=update", REGRESSION)
    assert "DIFFERENT: at the loop's end, on rank 1: array 0" in output


def test_a_freeze_is_among_the_drawn_faults(drill):
    output = drill(SAME, "--seed", 11, "--faults", 1, "--heartbeat-timeout", "1s", REGRESSION)
    assert struck(output)[0].startswith("freeze:")


def test_max_restarts_bounds_the_faults(drill):
    assert len(struck(drill(SAME, "--max-restarts", 2, "--transport", "tcp", REGRESSION))) == 2


def test_a_flipped_bit_is_found_unless_the_job_mends_it(drill):
    flip = ["--inject", "flip:rank=2,step=25"]
    output = drill(DIFFERENT, *flip, REGRESSION, ranks=3)
    assert 'DIFFERENT: before step 25, on rank 2: array 0 of "replicated"\n' in output

    flags = ["--checkpoint-dir", "real", "--checkpoint-every", 10, "--logs", "logs"]
    drill(SAME, *flip, *flags, REGRESSION, ranks=3)
    assert [path.name for path in drill.work.iterdir()] == ["logs"]
    lines = (drill.work / "logs" / "faulty-1.jsonl").read_text().splitlines()
    assert "checkpoint" in {json.loads(line).get("origin") for line in lines}
    assert len((drill.work / "logs" / "clean-2.log").read_text().splitlines()) == 4


def test_a_drill_in_which_no_fault_struck_is_no_pass(drill):
    output = drill(NO_FAULT, "--inject", "kill:rank=1,step=999", REGRESSION)
    assert "never reached: kill:rank=1,step=999" in output


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "drill needs a program"),
        (["missing.py"], "cannot run 'missing.py': no such file"),
        (["--rounds", 0, SCRIPT], "--rounds"),
        (["--seed", "x", SCRIPT], "--seed"),
        (["--sede", 1, SCRIPT], "drill has no flag --sede"),
        (["-n", 1, SCRIPT], "-n 2 or more"),
        (["--nnodes", 2, SCRIPT], "this host alone"),
        (["--min_ranks", 1, SCRIPT], "does not take --min-ranks"),
        (["--max-restarts", 0, SCRIPT], "no fault is survived"),
        (["--inject", "kill:rank=2", SCRIPT], "no rank 2"),
        (["--inject", "kill:rank=1", "--seed", 1, SCRIPT], "rules out --seed"),
    ],
)
def test_bad_usage(drill, words, complaint):
    assert complaint in drill(BAD_USAGE, *words)


@pytest.mark.long
def test_the_pytorch_example_passes(drill):
    output = drill(SAME, "--seed", 1, "--spares", 1, TRAIN, "--steps", 16, torch=True)
    assert len(struck(output)) == 5
