"""Every kind of array, and works in flight."""

import array
import ctypes
import gc
import subprocess
import sys
import weakref

import numpy as np
from python_jobs import on_ranks

import standfast

NUMBERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"


def test_import_is_light_and_a_lone_process_is_a_world_of_one():
    script = """if True:
        import array, sys, standfast
        world = standfast.init()
        x = array.array("d", [1.5])
        world.allreduce(x)
        assert world is standfast.init() and (world.rank, world.size, x[0]) == (0, 1, 1.5)
        assert not standfast.replaced() and standfast.job_id() == standfast.job_id() != ""
        assert not {"torch", "numpy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@on_ranks()
def test_allreduce_of_each_type_and_operator(world):
    operators = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    bitwise = {"bit_and": np.bitwise_and, "bit_or": np.bitwise_or, "bit_xor": np.bitwise_xor}
    for dtype in NUMBERS.split():
        inputs = (np.arange(4 * 37).reshape(4, 37) % 3 + 1).astype(dtype)
        for op, function in (operators | (bitwise if "int" in dtype else {})).items():
            x = inputs[world.rank].copy()
            world.allreduce(x, op=op)
            assert (x == function.reduce(inputs)).all(), (dtype, op)
    x = np.array([float(world.rank)])
    world.allreduce(x, op="average")
    assert x[0] == 1.5


@on_ranks()
def test_a_separate_output_leaves_a_read_only_input_alone(world):
    x = np.full(100_000, world.rank + 1, np.float32)
    x.flags.writeable = False
    out = np.zeros_like(x)
    world.allreduce(x, out=out, label="loss", timeout=60)
    assert (out == 10).all() and (x == world.rank + 1).all()


@on_ranks()
def test_arrays_of_the_standard_library(world):
    text = bytearray(b"root" if world.rank == 2 else b"....")
    world.broadcast(text, root=np.int64(2))
    assert text == b"root"
    gathered = bytearray(4)
    world.allgather(bytes([world.rank]), memoryview(gathered))
    assert list(gathered) == [0, 1, 2, 3]
    for x in (array.array("q", [world.rank] * 3), (ctypes.c_double * 3)(*[world.rank] * 3)):
        world.allreduce(x)
        assert list(x) == [6, 6, 6]


class OnlyDlpack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


VIEWS = [
    lambda m: m[:, 2],
    lambda m: m.T,
    lambda m: m[::-1, 1::2],
    lambda m: m[1:5, 2:7],
    lambda m: m.reshape(2, 3, 8).transpose(2, 0, 1)[::3],
]


def matrix_of(rank):
    return np.arange(48.0).reshape(6, 8) + 100 * rank


def check_strided(world, view, wrap, wait):
    def finish(work):
        assert work is None if wait else work.wait() is None

    matrix, expected = matrix_of(world.rank), matrix_of(world.rank)
    view(expected)[...] = sum(view(matrix_of(rank)) for rank in range(4))
    finish(world.allreduce(wrap(view(matrix)), wait=wait))
    assert (matrix == expected).all()

    matrix, expected = matrix_of(world.rank), matrix_of(world.rank)
    view(expected)[...] = view(matrix_of(3))
    finish(world.broadcast(wrap(view(matrix)), root=3, wait=wait))
    assert (matrix == expected).all()

    mine = view(matrix_of(world.rank))
    wide = np.full((mine.size, 8), -1.0)
    finish(world.allgather(wrap(mine), wrap(wide.T[::2]), wait=wait))
    assert (wide.T[::2] == [view(matrix_of(rank)).ravel() for rank in range(4)]).all()
    assert (wide.T[1::2] == -1).all()


@on_ranks()
def test_a_strided_view_acts_as_a_packed_copy(world):
    for view in VIEWS:
        for wrap in (np.asarray, OnlyDlpack):
            check_strided(world, view, wrap, wait=True)
            check_strided(world, view, wrap, wait=False)
    z = np.full(4, 1 + 2j, np.complex64)
    world.allreduce(OnlyDlpack(z[::2]))
    assert z.tolist() == [4 + 8j, 1 + 2j] * 2


@on_ranks()
def test_misaligned_and_zero_dimensional_arrays(world):
    records = np.zeros(5, [("flag", "u1"), ("value", "f8")])
    records["flag"], records["value"] = 7, world.rank
    world.allreduce(records["value"])
    assert records.tolist() == [(7, 6.0)] * 5
    shifted = np.frombuffer(bytearray(801), np.float64, offset=1)
    shifted[:] = world.rank
    world.allreduce(shifted)
    scalar = np.array(world.rank)
    world.allreduce(scalar)
    assert (shifted == 6).all() and scalar == 6


@on_ranks()
def test_zero_elements_succeed_and_the_next_call_is_right(world):
    for empty in (np.zeros(0), np.zeros((3, 0)).T, array.array("f")):
        world.allreduce(empty)
        world.broadcast(empty, root=1)
        world.allgather(empty, empty)
    x = np.ones(3)
    world.allreduce(x)
    assert (x == 4).all()


@on_ranks()
def test_a_work_is_done_only_when_all_ranks_have_come(world):
    table = standfast._process.membership().table
    x = np.ones(10)
    if world.rank == 0:
        work = world.allreduce(x, wait=False)
        assert not work.test() and not work.wait_for(0.01)
        table.set("looked", b"")
    else:
        table.get("looked", 60)
        work = world.allreduce(x, wait=False)
    work.wait()
    work.wait()
    assert work.test() and (x == 4).all()


@on_ranks()
def test_dropping_a_work_and_its_array_neither_blocks_nor_frees(world):
    table = standfast._process.membership().table
    if world.rank != 0:
        table.get("dropped", 60)
    x, matrix = np.ones(4_000_000), np.ones((4, 4))
    alive = weakref.ref(x)
    world.allreduce(x, wait=False)
    world.allreduce(matrix[:, 0], wait=False)
    del x
    gc.collect()
    if world.rank == 0:
        assert alive() is not None
        table.set("dropped", b"")
    world.barrier()
    assert alive() is None and (matrix[:, 0] == 4).all() and (matrix[:, 1:] == 1).all()
