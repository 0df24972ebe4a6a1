"""Complex types, logical operators, minloc and maxloc, and Python functions as operators."""

import array
import gc
import threading
import weakref

import numpy as np
from python_jobs import on_ranks, raised, report, run, table

import standfast


def reduced(world, inputs, op):
    """The same from a packed array and from a strided one."""
    packed, strided = inputs[world.rank].copy(), inputs[world.rank].repeat(2)[::2]
    world.allreduce(packed, op)
    world.allreduce(strided, op)
    assert (packed == strided).all()
    return packed


@on_ranks(ranks=3)
def test_built_in_operators_against_numpy(world):
    x = np.random.default_rng(0).integers(0, 3, (3, 50))
    for dtype in ("complex64", "complex128"):
        z = (x + 1j * x[::-1, ::-1]).astype(dtype)
        assert (reduced(world, z, "sum") == z.sum(axis=0)).all()
        assert (reduced(world, z, "product") == z.prod(axis=0)).all()
    for op in ("logical_and", "logical_or", "logical_xor"):
        for dtype in ("bool", "int32"):
            assert (reduced(world, x.astype(dtype), op) == getattr(np, op).reduce(x != 0)).all()
    for dtype in ("uint8", "float16", "int32", "float32", "int64", "float64"):
        pairs = standfast.located(x.astype(dtype), [[10], [11], [12]])
        for op, value, index in (("minloc", x.min, x.argmin), ("maxloc", x.max, x.argmax)):
            best = reduced(world, pairs, op)
            assert (best["value"] == value(0)).all() and (best["index"] == index(0) + 10).all()
    assert type(raised(standfast.located, [1j], 0)) is standfast.InvalidArgument


@on_ranks(ranks=3)
def test_a_function_reduces_along_the_one_tree(world):
    threads = set()

    def lopsided(left, right):
        threads.add(threading.get_ident())
        return 2 * left - right

    for length in (1, 300_000):
        x = np.random.default_rng(0).normal(size=(3, length))
        assert (reduced(world, x, lopsided) == 2 * (2 * x[0] - x[1]) - x[2]).all()
    assert threads and threading.get_ident() not in threads

    def merge(left, right):
        left["count"] += right["count"]
        left["most"] = np.maximum(left["most"], right["most"])
        return left

    records = np.array([[(1, 0.5)], [(2, 7.5)], [(4, 1.5)]], [("count", "u1"), ("most", "f4")])
    assert reduced(world, records, merge).tolist() == [(7, 7.5)]

    plain, part = array.array("i", [world.rank + 1] * 3), array.array("i", [0])
    world.persistent.reduce_scatter(plain, part, np.multiply).start().wait()
    assert part[0] == 6

    alive = weakref.ref(lopsided)
    world.reduce(np.ones(4), lopsided, wait=False)
    del lopsided
    world.barrier()
    gc.collect()
    assert alive() is None


def reduce_with_bad_functions(world):
    def fail(left, right):
        raise ValueError("no good")

    for function, cause in ((fail, "raised ValueError: no good"), (lambda a, b: None, "NoneType")):
        group = world.subgroup([0, 1])
        error = raised(group.allreduce, np.ones(100_000), function if world.rank == 1 else np.add)
        assert (type(error), error.ranks) == (standfast.Aborted, [1]) and cause in str(error), error
        world.barrier()

    inside = threading.Event()

    def outlast_the_script(left, right):
        inside.set()
        threading.main_thread().join()
        return left

    world.allreduce(np.ones(100_000), outlast_the_script, wait=False)
    assert inside.wait(60)
    table().set(f"inside {world.rank}", b"")
    table().get(f"inside {1 - world.rank}", 60)
    report("exiting")


def test_a_function_that_raises_aborts_its_group_and_one_may_be_running_at_exit():
    outcome = run(reduce_with_bad_functions, ranks=2).succeeded()
    assert len(outcome.reports("exiting")) == 2
    assert 'raise ValueError("no good")' in outcome.stderr
