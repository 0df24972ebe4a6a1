"""Runs the manual's Python. For a new block, call `example` in a harness of one of these files."""

import sys
from pathlib import Path

import plain_examples
import pytest
from python_jobs import launch
from terminal import Terminal

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", plain_examples.JOBS)
def test_without_pytorch(name):
    ranks, faults = plain_examples.JOBS[name]
    outcome = launch(plain_examples.__file__, name, ranks=ranks, inject=faults).succeeded()
    assert outcome.stdout.splitlines().count("passed") == ranks
    assert len(outcome.events("replaced")) == len(faults)
    assert "warning from rank" not in outcome.stderr


def test_with_pytorch(tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.variables |= {"PYTHONPATH": ":".join(sys.path), "OMP_NUM_THREADS": "1"}
        output = terminal.run(f"{sys.executable} {HERE / 'torch_examples.py'}")
    assert "passed" in output.splitlines() and "warning from rank" not in output
