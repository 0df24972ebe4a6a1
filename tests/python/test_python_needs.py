"""What scripts do around their steps, each with a rank that is killed."""

from pathlib import Path

import pytest
from plain_needs import count_tries, resume_from_a_file, stop_early
from python_jobs import launch, run


@pytest.fixture(autouse=True)
def _no_spares(monkeypatch):
    """These ranks start sooner than the process that spares come from."""
    monkeypatch.setenv("STANDFAST_SPARES", "0")


def test_a_replacement_ignores_the_start_of_the_scripts_own_checkpoint(tmp_path):
    clean = run(resume_from_a_file, str(tmp_path / "clean"), 12, ranks=2).succeeded()
    name = str(tmp_path / "saved")
    run(resume_from_a_file, name, 4, ranks=2).succeeded()
    faults = ["kill:rank=0,step=4,at=collective", "kill:rank=1,step=8", "kill:rank=0,step=11"]
    outcome = run(resume_from_a_file, name, 12, ranks=2, inject=faults).succeeded()
    assert sorted(each["value"] for each in outcome.reports("start")) == [4, 4, 4, 6, 9]
    assert outcome.by_rank("weights") == clean.by_rank("weights")
    assert Path(name).read_text() == (tmp_path / "clean").read_text()


@pytest.mark.parametrize(
    ("where", "fault"),
    [
        ("in the block", "rank=1,step=4,at=collective"),
        ("in the block", "rank=0,step=4,at=collective"),
        ("in the block", "rank=1,step=4,at=update"),
        ("in the block", "rank=0,step=4,at=update"),
        ("in after", "rank=1,step=4,at=after"),
    ],
)
def test_a_stop_ends_the_loop_at_its_step_whoever_is_killed(where, fault):
    outcome = run(stop_early, where, ranks=2, inject=[f"kill:{fault}"]).succeeded()
    assert len(outcome.events("replaced")) == 1
    assert outcome.by_rank("count") == {0: 5, 1: 5}


def test_only_the_variables_in_state_are_rolled_back_and_survive():
    outcome = run(count_tries, ranks=2).succeeded()
    assert outcome.by_rank("kept") == {0: [6, [*range(6)]], 1: [6, [*range(10, 16)]]}
    assert outcome.by_rank("plain") == {0: 7, 1: 2}


LOGGER = """
import standfast
name, replaced = standfast.job_id(), standfast.replaced()  # Before it has joined.

from python_jobs import await_spares, report
import sys
report("first line", [name, replaced])
await_spares(int(sys.argv[1]))
with open(f"{name}-{standfast.init().rank}.log", "a" if replaced else "w", buffering=1) as log:
    for step in standfast.protect().steps(total=6):
        with step:
            pass
        if step.committed:
            print(step.index, file=log)
"""


@pytest.mark.parametrize("spares", [0, 1])
def test_a_replacement_goes_on_with_its_ranks_log(tmp_path, spares):
    (tmp_path / "logger.py").write_text(LOGGER)
    options = {"flags": ["--spares", spares], "inject": ["kill:rank=0,step=3"], "cwd": tmp_path}
    outcome = launch("logger.py", spares, ranks=2, **options).succeeded()
    assert [event["warm"] for event in outcome.events("replaced")] == [bool(spares)]
    names, flags = zip(*(each["value"] for each in outcome.reports("first line")), strict=True)
    assert len(set(names)) == 1 and flags == (False, False, True)
    logs = {path.name: path.read_text().split() for path in tmp_path.glob("*.log")}
    assert logs == {f"{names[0]}-{rank}.log": list("012345") for rank in range(2)}
