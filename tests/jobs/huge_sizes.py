"""Buffers around 2^31 and 2^32 bytes, on two ranks. Only `make test-huge` runs these."""

import pytest
from real_jobs import HEALTHY, KINDS, MESSAGES, passes

WITH_DATA = [kind for kind in KINDS if kind not in ("barrier", "fan_in", "fan_out")]
WHOLE = ["broadcast", "allreduce", "reduce"]
every_edge = pytest.mark.parametrize("edge", [2**31, 2**32])


def check(kind, elements, *words):
    """`elements`, of 4 bytes, is the length of the buffer; a v-form adds a few."""
    count = elements if kind in WHOLE else elements // 2
    passes(HEALTHY, "huge", f"kind={KINDS.index(kind)}", f"count={count}", *words, ranks=2)


@pytest.mark.parametrize("kind", WITH_DATA)
def test_every_collective_past_both_edges(kind):
    """With two parts, their sum passes 2^32, and each of them and an offset pass 2^31."""
    check(kind, 2**30 + 2)


@every_edge
@pytest.mark.parametrize("extra", [-1, 0])
def test_up_to_an_edge(edge, extra):
    check("allreduce", edge // 4 + extra)


@every_edge
@pytest.mark.parametrize("kind", ["broadcast", "allgather"])
def test_as_many_elements(kind, edge):
    check(kind, edge // 4 + 2, "bytes=1")


@every_edge
def test_a_message(edge):
    passes(MESSAGES, "huge", f"count={edge // 4 + 1}", ranks=2)
