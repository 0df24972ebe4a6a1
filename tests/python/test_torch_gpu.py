"""CUDA tensors and NCCL. `make test-gpu` runs these, on a machine with a GPU."""

import pytest
import torch
from python_jobs import SCRIPTS, launch
from test_torch_supervised import at, clean, replaced, train

pytestmark = pytest.mark.gpu

CASES = 10


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    if not torch.cuda.is_available():
        pytest.fail(f"these tests need a GPU, and PyTorch {torch.__version__} finds none", False)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")


def ranks_for(backend, ranks):
    if backend == "nccl" and ranks > torch.cuda.device_count():
        pytest.skip("NCCL needs a GPU for each rank")
    return ranks


@pytest.mark.parametrize(
    ("backend", "ranks"), [("standfast", 2), ("gloo", 2), ("nccl", 1), ("nccl", 2)]
)
def test_collectives_follow_the_streams(backend, ranks):
    program = SCRIPTS / "device_cases.py", "cuda", backend
    outcome = launch(*program, ranks=ranks_for(backend, ranks), torch=True, lean=False).succeeded()
    assert len(outcome.reports("passed")) == ranks * CASES


@pytest.mark.parametrize("style", [(), ("--fsdp",)], ids=["ddp", "fsdp2"])
@pytest.mark.parametrize("backend", ["standfast", "gloo", "nccl"])
def test_same_bits_after_kills_and_a_freeze(backend, style):
    options = "--device", "cuda", "--backend", backend, *style
    deaths = at("--die", (0, 0, "backward"), (1, 3, "forward"), (0, 6, "update"))
    freeze = ["freeze:rank=1,step=9,at=collective"]
    outcome = train(*options, *deaths, inject=freeze, ranks=ranks_for(backend, 2)).succeeded()
    assert replaced(outcome) == [0, 1, 0, 1]
    assert outcome.by_rank("final") == clean(*options)


def test_a_lone_rank_over_nccl_comes_back_from_a_snapshot():
    options = "--device", "cuda", "--backend", "nccl", "--snapshot-every", 1
    outcome = train(*options, "--die", 0, 4, "backward", ranks=1).succeeded()
    assert replaced(outcome) == [0]
    assert outcome.by_rank("final") == clean(*options, ranks=1)
