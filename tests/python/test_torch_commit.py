"""Where a PyTorch step commits. The cases are in scripts/commit_cases.py."""

import functools
import os
import re
import subprocess
import sys

import pytest
from python_jobs import DEADLINE, HERE, LEAN, SCRIPTS

SCRIPT = SCRIPTS / "commit_cases.py"


@functools.cache
def outcome():
    environment = {**os.environ, "PYTHONPATH": f"{HERE}:{LEAN}"}
    options = {"capture_output": True, "text": True, "timeout": DEADLINE}
    return subprocess.run([sys.executable, SCRIPT], env=environment, check=True, **options)


@pytest.mark.parametrize("case", re.findall(r"^def (case_\w+)", SCRIPT.read_text(), re.MULTILINE))
def test_commit(case):
    assert f"report {case} " in outcome().stdout, outcome().stderr
