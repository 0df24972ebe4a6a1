"""DDP with checkpoints, with a migration, and in a job that shrinks."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from python_jobs import DEADLINE, HERE, SCRIPTS, Outcome, launch
from safetensors.numpy import load_file
from wishes import named

SAMPLES, STEPS = 360, 120  # As in the script, on three ranks.


def train(*arguments, wishes=(), flags=(), inject=()):
    name = named()
    program = [SCRIPTS / "train_small.py", *arguments, *name, "--wishes", json.dumps(wishes)]
    return launch(*program, ranks=3, flags=[*name, *flags], inject=inject, torch=True, fork=True)


def steps_of(outcome):
    """Each is a rank, an index, a position, a size, whether it is padding, and its samples."""
    return [each["value"] for each in outcome.reports("step")]


def indices_of(outcome, rank):
    return [each[1] for each in steps_of(outcome) if each[0] == rank]


@pytest.fixture(scope="module")
def clean():
    return train("--seed", 1, flags=["--spares", 0]).succeeded()


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """A bit flips, a rank migrates and SIGTERM comes. The rerun sets no seed."""
    folder = tmp_path_factory.mktemp("checkpoints")
    flags = ["--checkpoint-dir", folder, "--checkpoint-every", 8, "--verify-every", 4]
    wishes = [[16, "migrate", "--rank", "2"], [17, "SIGTERM"]]
    first = train("--seed", 1, wishes=wishes, flags=flags, inject=["flip:rank=1,step=9"])
    return first, train(flags=[*flags, "--spares", 0]), folder


def test_a_flipped_bit_is_found_and_its_rank_named(troubled):
    first, _, _ = troubled
    (found,) = first.events("reported")
    assert found["kind"] == "corrupted" and "rank 1" in found["text"]
    assert indices_of(first, 0)[:14] == [*range(12), 8, 9]


def test_a_migration_loses_no_step(troubled):
    first, _, _ = troubled
    assert len(first.events("migrated")) == 1
    assert len({each["pid"] for each in first.reports("step") if each["rank"] == 2}) == 2
    after = indices_of(first, 2)[12:]
    assert after == list(range(8, 8 + len(after)))


def test_sigterm_dumps_the_last_step_and_a_rerun_has_the_clean_bits(troubled, clean):
    first, second, _ = troubled
    assert first.status == 75 and not first.reports("final")
    assert indices_of(second.succeeded(), 0) == list(range(indices_of(first, 0)[-1] + 1, STEPS))
    assert second.by_rank("final") == clean.by_rank("final")
    assert not second.events("reported")


def test_the_weights_open_with_safetensors(troubled, clean):
    (last,) = troubled[2].glob(f"view-*-step-{STEPS:09}")
    stored = {k: v for file in last.glob("*.safetensors") for k, v in load_file(file).items()}
    assert stored["model.layers.0.weight"].tolist() == clean.by_rank("weight")[0]
    assert stored["optimizer.state.0.exp_avg"].shape == (SAMPLES,)


def batches_of(outcome):
    steps = steps_of(outcome)
    return sorted((at + rank, samples) for rank, _, at, _, padding, samples in steps if not padding)


def test_a_job_that_shrinks_and_grows_sees_each_sample_once_an_epoch(clean):
    wishes = [[3, "shrink", "--rank", "0"], [10, "grow"]]
    outcome = train("--seed", 1, wishes=wishes, flags=["--min-ranks", 2]).succeeded()
    assert {each[3] for each in steps_of(outcome)} == {2, 3}
    assert batches_of(outcome) == batches_of(clean)
    # Rank 0 has not brought old statistics back, for DDP to spread.
    assert outcome.by_rank("counted") == dict.fromkeys(range(3), 1)
    for seen in outcome.by_rank("seen").values():
        assert seen == pytest.approx([2] * SAMPLES)


def test_a_checkpoint_of_format_1_opens_and_a_misfit_names_its_tensor(tmp_path):
    shutil.copytree(HERE / "stored", tmp_path, dirs_exist_ok=True)
    done = subprocess.run(
        [sys.executable, SCRIPTS / "stored_model.py", "3", "2"],
        env={**os.environ, "PYTHONPATH": str(HERE), "STANDFAST_CHECKPOINT_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )
    outcome = Outcome(done.returncode, done.stdout, done.stderr, []).succeeded()
    (refused,) = outcome.reports("refused")
    assert (
        "model.0.weight is float32[1, 3] here, but was saved as float32[1, 2]" in refused["value"]
    )
    misfit, resumed = (each["value"] for each in outcome.reports("values"))
    assert misfit["0.weight"] == [[0, 0, 0]] and misfit["0.bias"] == [0]
    # The momenta are 1, 4.5 and 3.25 times the first batch, at the rates 1, 1/2 and 1/4.
    assert resumed["0.weight"] == [[-4.0625, -8.125]] and resumed["0.bias"] == [-2.1875]
    assert resumed["1.running_mean"] == [3] and resumed["seed"] == 2
    assert resumed["log"] == [[0, 2], [1, 2], [2, 3]]
