"""PyTorch's own distributed tests, from its package, on three ranks. A skip is not a pass."""

import pytest
from python_jobs import SCRIPTS, launch

SUBSET = [
    "DistributedDataParallelCPU",
    "accumulate_gradients_no_sync_allreduce_with_then_hook",
    "all_gather_coalesced_with_empty",
    "all_gather_object_subgroup",
    "all_reduce_coalesced_product",
    "all_reduce_sum_async",
    "all_to_all_single_unequal_split",
    "barrier_timeout_global",
    "batch_isend_irecv_gloo_tags",
    "ddp_create_graph",
    "destroy_group",
    "gather",
    "get_future",
    "monitored_barrier_gloo_subgroup",
    "reduce_sum_twice",
    "scatter_object_list",
    "send_recv_any_source",
    "sparse_all_reduce_sum",
    "static_graph_api_cpu",
]
# It wants rank 2 to blame rank 0 when rank 1 is late. Here all ranks get one error, naming rank 1.
GLOOS_ALONE = "test_monitored_barrier_gloo"


def verdicts(monkeypatch, backend, *cases):
    """By case, what the ranks say."""
    monkeypatch.setenv("STANDFAST_SUPERVISE", "0")
    program = [SCRIPTS / "torch_suite.py", backend, *cases]
    outcome = launch(*program, ranks=3, flags=["--spares", "0"], torch=True, fork=True).succeeded()
    found = {}
    for name, verdict in (each["value"] for each in outcome.reports("verdict")):
        found.setdefault(name, []).append(verdict)
    return found


def passed(found):
    return {name for name, each in found.items() if each == ["passed"] * 3}


def test_a_subset(monkeypatch):
    cases = [f"test_{name}" for name in SUBSET]
    found = verdicts(monkeypatch, "standfast", *cases)
    assert found == {case: ["passed"] * 3 for case in cases}


@pytest.mark.long
def test_every_case_that_gloo_passes(monkeypatch):
    gloos, found = passed(verdicts(monkeypatch, "gloo")), verdicts(monkeypatch, "standfast")
    ours = passed(found)
    print(f"Of {len(found)} cases Gloo passes {len(gloos)}.")
    print(f"Standfast passes {len(ours & gloos)} of those, and {len(ours - gloos)} others.")
    print(f"It does not pass: {', '.join(sorted(gloos - ours))}")
    assert len(gloos) >= 90
    failed = {name: each for name, each in found.items() if set(each) - {"passed", "skipped"}}
    differing = "".join(failed.pop(GLOOS_ALONE))
    assert 'does not match "Rank 1 failed to pass monitoredBarrier' in differing
    assert failed == {} and gloos - ours == {GLOOS_ALONE}
