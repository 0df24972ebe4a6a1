"""Every collective against NumPy, in each form, for each kind of element and of layout."""

import itertools

import numpy as np
from python_jobs import on_ranks

RANKS, ROOT = 3, 1
COUNTS, OFFSETS = [2, 0, 5], [7, 3, 1]  # Out of order, and with gaps.
PARTS = [slice(first, first + count) for first, count in zip(OFFSETS, COUNTS, strict=True)]
TABLES = {"counts": COUNTS, "offsets": np.array(OFFSETS)}
TRAFFIC = np.array([[1, 0, 3], [2, 2, 0], [4, 1, 1]])  # From row to column.
BLANK = 99


class Bench:
    """Makes one rank's arrays, runs collectives on them in one form, and checks all their cells."""

    def __init__(self, group, form, dtype, stride):
        self.group, self.form, self.dtype, self.stride = group, form, np.dtype(dtype), stride
        self.arrays = []

    def array(self, before, after=None):
        """It holds `before`, and must hold `after` when the next collective has run."""
        memory = np.full(len(before) * self.stride, BLANK).astype(self.dtype)
        expected = memory.copy()
        expected[:: self.stride] = self.cast(before if after is None else after)
        self.arrays.append((memory, self.cast(before), expected))
        return memory[:: self.stride]

    def out(self, after):
        return self.array(np.full(len(after), BLANK), after)

    def cast(self, values):
        return np.asarray(values).astype(self.dtype)

    def check(self, name, *arguments, **keywords):
        call = getattr(self.group, name)
        runs = [lambda: call(*arguments, **keywords)]
        if self.form == "non-blocking":
            runs = [lambda: call(*arguments, **keywords, wait=False).wait()]
        elif self.form == "persistent":  # Set up before the arrays have their values.
            persistent = getattr(self.group.persistent, name)(*arguments, **keywords)
            runs = [persistent.run, lambda: persistent.start().wait()]
        for run in runs:
            for memory, before, _ in self.arrays:
                memory[:: self.stride] = before
            assert run() is None
            for memory, _, expected in self.arrays:
                assert (memory == expected).all(), (name, self.form, self.stride, memory, expected)
        self.arrays.clear()


def inputs(length):
    return np.arange(RANKS * length).reshape(RANKS, length) + 1


def check_gathers(bench, rank):
    array, out, check, root = bench.array, bench.out, bench.check, rank == ROOT
    x = inputs(4)
    check("broadcast", array(x[rank], x[ROOT]), ROOT)
    check("allgather", array(x[rank]), out(x.ravel()))
    check("gather", array(x[rank]), out(x.ravel()) if root else None, root=ROOT)

    def in_place(part, whole):
        before = np.full(len(whole), BLANK)
        before[part] = whole[part]
        both = array(before, whole)
        return both[part], both

    own = slice(4 * rank, 4 * rank + 4)
    check("allgather", *in_place(own, x.ravel()))
    check("gather", *(in_place(own, x.ravel()) if root else [array(x[rank])]), root=ROOT)

    whole = np.full(10, BLANK)
    for part, values in zip(PARTS, inputs(5), strict=True):
        whole[part] = values[: part.stop - part.start]
    mine = whole[PARTS[rank]]
    check("allgatherv", array(mine), out(whole), **TABLES)
    check("allgatherv", *in_place(PARTS[rank], whole), **TABLES)
    check("allgatherv", array(mine), out(np.concatenate([whole[p] for p in PARTS])), counts=COUNTS)
    check("gatherv", array(mine), root=ROOT, **({"out": out(whole), **TABLES} if root else {}))


def check_scatters(bench, rank):
    array, out, check, root = bench.array, bench.out, bench.check, rank == ROOT
    x = inputs(12)
    own = slice(4 * rank, 4 * rank + 4)
    check("scatter", array(x[ROOT]) if root else None, out(x[ROOT, own]), ROOT)
    whole = array(x[ROOT]) if root else None
    check("scatter", whole, whole[own] if root else out(x[ROOT, own]), ROOT)
    source, tables = (array(x[ROOT]), TABLES) if root else (None, {})
    check("scatterv", source, out(x[ROOT, PARTS[rank]]), ROOT, **tables)

    check("alltoall", array(x[rank]), out(x[:, own].ravel()))
    check("alltoall", array(x[rank], x[:, own].ravel()))
    firsts = TRAFFIC.cumsum(axis=1) - TRAFFIC
    came = np.concatenate([x[r, firsts[r, rank] :][: TRAFFIC[r, rank]] for r in range(RANKS)])
    tables = {"counts": TRAFFIC[rank], "out_counts": TRAFFIC[:, rank]}
    after_a_gap = TRAFFIC[:, rank].cumsum() - TRAFFIC[:, rank] + 1
    check("alltoallv", array(x[rank]), out([BLANK, *came]), **tables, out_offsets=after_a_gap)
    swapped = x[rank].copy()
    swapped.reshape(RANKS, 4)[:, :3] = x[:, own][:, :3]
    check("alltoallv", array(x[rank], swapped), counts=[3] * RANKS, offsets=[0, 4, 8])


def check_reductions(bench, rank):
    array, out, check, root = bench.array, bench.out, bench.check, rank == ROOT
    x = inputs(12)
    total = x.sum(axis=0)
    check("allreduce", array(x[rank], total))
    check("allreduce", array(x[rank]), out=out(total))
    check("reduce", array(x[rank], total if root else None), root=ROOT)
    check("reduce", array(x[rank]), "sum", ROOT, out=out(total) if root else None)
    own = slice(4 * rank, 4 * rank + 4)
    for name, part, tables in ("reduce_scatter", own, {}), ("reduce_scatterv", PARTS[rank], TABLES):
        check(name, array(x[rank]), out(total[part]), **tables)
        after = x[rank].copy()
        after[part] = total[part]
        both = array(x[rank], after)
        check(name, both, both[part], **tables)


@on_ranks(ranks=RANKS)
def test_every_collective_in_every_form(world):
    groups = [world, world.subgroup([2, 0, 1])]
    forms = ["blocking", "non-blocking", "persistent"]
    for group, form, stride in itertools.product(groups, forms, [1, 3]):
        for dtype in ["int16", "float64", "u1,f4,i2", "S5"]:
            bench = Bench(group, form, dtype, stride)
            check_gathers(bench, group.rank)
            check_scatters(bench, group.rank)
            if bench.dtype.kind in "if":
                check_reductions(bench, group.rank)
        bench.check("barrier")
        bench.check("fan_in", ROOT)
        bench.check("fan_out", root=ROOT)
