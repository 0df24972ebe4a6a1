"""Runs the bodies of PyTorch's own distributed tests one after another, each on a new world.

Usage: torch_suite.py BACKEND [CASE ...]. Without cases it runs them all.
"""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
import traceback
import unittest
import warnings
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from python_jobs import DEADLINE, report
from torch.testing._internal import common_distributed, common_utils

import standfast

MODULE = "torch.testing._internal.distributed.distributed_test"
CONTROL = standfast.init().subgroup(range(standfast.init().size), "between cases")


def suite_for(backend):
    """On import, the module picks the cases for the backend that it takes itself to be testing."""
    os.environ["BACKEND"] = backend
    sys.modules.pop(MODULE, None)
    module = importlib.import_module(MODULE)

    class Suite(module.TestDistBackend, module.DistributedTest._DistTestBase):
        source = module

        def _barrier(self, wait_for=None, timeout=None):
            module.Barrier.sync(wait_for, DEADLINE)  # Its own limit assumes an idle machine.

    return Suite


@contextlib.contextmanager
def shared_folder():
    name = bytearray(tempfile.mkdtemp().ljust(4096).encode() if CONTROL.rank == 0 else 4096)
    CONTROL.broadcast(name)
    folder = Path(name.decode().rstrip())
    for inner in ("barrier", "test_dir"):
        (folder / inner).mkdir(exist_ok=True)
    yield folder
    CONTROL.barrier()
    if CONTROL.rank == 0:
        shutil.rmtree(folder)


def run(suite, name, backend, folder):
    sys.modules[MODULE] = suite.source  # Cases pickle its classes.
    os.environ |= {"BACKEND": backend, "TEMP_DIR": str(folder)}
    # These make their model only under a name that they know, and use it for nothing else.
    suite.source.BACKEND = "gloo" if "accumulate_gradients" in name else backend
    suite.source.INIT_METHOD = f"file://{folder}/again"
    suite.source.Barrier.barrier_id = 0
    case = suite(name)
    case.rank, case.file_name = CONTROL.rank, str(folder / "store")
    dist.set_debug_level(dist.DebugLevel.OFF)
    common_utils.set_rng_seed(1234)
    dist.init_process_group(backend, timeout=timedelta(seconds=60))
    CONTROL.barrier()
    try:
        getattr(case, name)()
    except (unittest.SkipTest, SystemExit):  # It skips in both ways.
        return "skipped"
    except Exception:
        return traceback.format_exc()
    finally:
        # A rank that is done must not keep the others in the suite's barrier, or leave too soon.
        with suite.source._lock():
            (folder / "barrier" / str(os.getpid())).write_text(str(sys.maxsize))
        CONTROL.barrier()
        if dist.is_initialized():
            dist.destroy_process_group()
    return "passed"


def main(backend, *wanted):
    warnings.simplefilter("ignore", FutureWarning)
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "INIT_METHOD": "file://"}
    for feature in ("ddp", "subgroup", "plugin"):
        common_distributed.DistTestCases.backend_feature[feature].add("standfast")
    # It allows all-to-all on CPU tensors to MPI alone.
    gloos, mpis = suite_for("gloo"), suite_for("mpi")
    for name in wanted or unittest.defaultTestLoader.getTestCaseNames(gloos):
        suite = mpis if "all_to_all" in name and backend != "gloo" else gloos
        if getattr(getattr(suite, name), "__unittest_skip__", False):
            report("verdict", [name, "skipped"])
            continue
        with shared_folder() as folder:
            report("verdict", [name, run(suite, name, backend, folder)])


main(*sys.argv[1:])
