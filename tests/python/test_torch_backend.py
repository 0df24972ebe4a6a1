"""The "standfast" backend. The cases are in scripts/backend_cases.py."""

import functools
import re
import subprocess
import sys

import pytest
from python_jobs import SCRIPTS, launch

SCRIPT = SCRIPTS / "backend_cases.py"


@functools.cache
def outcome():
    return launch(SCRIPT, ranks=3, flags=["--spares", "0"], torch=True)


@pytest.mark.parametrize("case", re.findall(r"^def (case_\w+)", SCRIPT.read_text(), re.MULTILINE))
def test_backend(case):
    passed = sorted(outcome().by_rank(case))
    assert passed == [0, 1, 2], outcome().stderr


def test_the_job_exits_cleanly():
    outcome().succeeded()


def test_another_launcher_is_refused_whichever_package_is_imported_first():
    script = """if True:
        import standfast.torch, torch.distributed as dist
        dist.init_process_group("standfast", store=dist.HashStore(), rank=0, world_size=2)
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert "standfast.InvalidArgument" in done.stderr and "standfast run" in done.stderr
