"""The backend's cases, run in one job of three ranks because PyTorch takes seconds to import.

The arguments name the cases to run. Each module of `backend/` holds those on one subject.
"""

import importlib
import os
import sys
import traceback

import pytest
import torch
import torch.distributed as dist
from python_jobs import report

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("standfast")  # The entry point has registered it.
report("version", torch.__version__)

for path in sys.argv[1:]:
    module, _, name = path.partition(".")
    try:
        getattr(importlib.import_module(f"backend.{module}"), name)()
        report(path, "passed")
    except pytest.skip.Exception as skip:
        report(path, f"skipped: {skip}")
    except BaseException:
        report(path, traceback.format_exc())
        raise
