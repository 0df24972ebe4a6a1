"""Accelerate's wrappers under `protect`, and the example that uses Transformers."""

import re

import pytest
from python_jobs import HERE, SCRIPTS, launch

EXAMPLE = HERE.parents[1] / "examples" / "hugging_face.py"


@pytest.fixture(scope="module")
def cases():
    script = SCRIPTS / "accelerate_cases.py"
    return launch(script, ranks=2, flags=["--spares", 0], torch=True).succeeded()


@pytest.mark.long
def test_steps_that_are_cut_short_train_and_gather_as_accelerates_own_loop_does(cases):
    assert len(cases.events("reported")) == 2
    assert cases.by_rank("protected") == cases.by_rank("plain")
    log = cases.by_rank("plain")[0][2]
    assert [number for number, (syncs, _) in enumerate(log[:8]) if syncs] == [2, 5, 7]
    assert log[7][1] == [[28]]


@pytest.mark.long
@pytest.mark.parametrize("name", ["False", "True", "stream"])
def test_ranks_with_other_seeds_share_one_order_of_the_samples(cases, name):
    ranks = [each[name] for each in cases.by_rank("samples").values()]
    epochs = [ranks[0][at : at + 6] + ranks[1][at : at + 6] for at in (0, 6)]
    assert [sorted(epoch) for epoch in epochs] == [[*range(12)]] * 2
    assert (epochs[0] == epochs[1]) == (name == "stream")


@pytest.mark.long
def test_what_a_replacement_could_not_resume_is_refused(cases):
    dispatched, skipping, hidden = cases.by_rank("refusals")[0]
    assert "dispatch_batches=False" in dispatched and "start=" in skipping
    assert "out of prepare()" in hidden
    assert "pass batches=3 to steps()" in cases.by_rank("no lists")[0]


def run_example(folder, name, **options):
    """Four steps an epoch, the last of one batch. Gives the last lines printed and the model."""
    text = folder / "text"
    text.write_text("".join(f"{number} times 7 is {7 * number}. " for number in range(1000))[:7000])
    program = [EXAMPLE, "--text", text, "--output", folder / name]
    outcome = launch(
        *program, ranks=2, flags=["--spares", 0], torch=True, fork=True, **options
    ).succeeded()
    lines = set(re.findall(r"^(?:epoch|rank) .*", outcome.stdout, re.MULTILINE))
    return outcome, lines, (folder / name / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    _, lines, model = run_example(tmp_path_factory.mktemp("clean"), "model")
    losses = [float(line.split()[3]) for line in sorted(lines) if line.startswith("epoch")]
    assert losses[1] < losses[0] and len(lines) == 4
    assert all(line.endswith(" on 6 pieces") for line in lines if line.startswith("epoch"))
    return lines, model


@pytest.mark.parametrize(
    "faults",
    [
        ["rank=0,step=5,at=collective"],
        pytest.param(
            ["rank=0,step=0", "rank=1,step=3,at=update", "rank=0,step=7,at=after"],
            marks=pytest.mark.long,
        ),
    ],
    ids=" and ".join,
)
def test_the_example_ends_with_the_same_bits_losses_and_file_after(tmp_path, clean, faults):
    outcome, *results = run_example(tmp_path, "model", inject=[f"kill:{each}" for each in faults])
    assert len(outcome.events("replaced")) == len(faults)
    assert tuple(results) == clean
