"""The "standfast" backend. The cases are in scripts/backend/."""

import importlib.metadata
import os
import re
import subprocess
import sys

import pytest
from python_jobs import SCRIPTS, launch


def cases(prefix):
    """In the order in which they run. The last of `works` is the job's one protected loop."""
    return tuple(
        f"{module}.{name}"
        for module in ("collectives", "layers", "groups", "works")
        for name in re.findall(
            rf"^def ({prefix}_\w+)", (SCRIPTS / "backend" / f"{module}.py").read_text(), re.M
        )
    )


def outcome(prefix):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STANDFAST_SUPERVISE", "0")  # Results are compared with plain Gloo's.
        program = [SCRIPTS / "backend_cases.py", *cases(prefix)]
        return launch(*program, ranks=3, flags=["--spares", "0"], torch=True, lean=False, fork=True)


@pytest.fixture(scope="module")
def job():
    return outcome("case")


def assert_passed(case, job):
    verdicts = job.by_rank(case)
    if len(verdicts) == 3 and all(each.startswith("skipped") for each in verdicts.values()):
        pytest.skip(f"{case} {verdicts[0].removeprefix('skipped: ')}")
    assert verdicts == dict.fromkeys(range(3), "passed"), job.stderr


@pytest.mark.parametrize("case", cases("case"))
def test_backend(case, job):
    assert_passed(case, job)


@pytest.mark.long
@pytest.mark.parametrize("case", cases("long"))
def test_backend_at_length(case):
    assert_passed(case, outcome("long"))


def test_the_job_exits_cleanly(job):
    job.succeeded()


def test_the_ranks_have_the_pytorch_that_was_asked_for(job):
    wanted = os.environ.get("STANDFAST_TEST_TORCH") or importlib.metadata.version("torch")
    versions = job.by_rank("version").values()
    assert [each.startswith(wanted) for each in versions] == [True] * 3


def test_a_world_that_differs_is_refused_whichever_package_is_imported_first():
    script = """if True:
        import standfast.torch, torch.distributed as dist
        standfast.init()
        dist.init_process_group("standfast", store=dist.HashStore(), rank=0, world_size=2)
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert "standfast.InvalidArgument" in done.stderr and "it is rank 0 of 1" in done.stderr
