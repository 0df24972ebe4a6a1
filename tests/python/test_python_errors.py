"""Disagreements and bad arguments: one error on all ranks, and the group stays usable."""

import pickle
from functools import partial

import numpy as np
from python_jobs import assert_same_everywhere, on_ranks, raised

import standfast


def test_errors_are_runtime_errors_that_can_cross_processes():
    error = pickle.loads(pickle.dumps(standfast.PeerFailed("rank 2 died", [2])))
    assert isinstance(error, standfast.Error) and isinstance(error, RuntimeError)
    assert (type(error), str(error), error.ranks) == (standfast.PeerFailed, "rank 2 died", [2])


@on_ranks()
def test_disagreements_name_the_odd_rank_and_both_values(world):
    def check(odd, usual, *phrases):
        error = raised(odd if world.rank == 3 else usual)
        assert_same_everywhere(world, error, standfast.Mismatch, [3], *phrases)

    def allreduce(count=8, dtype="float32", **options):
        return lambda: world.allreduce(np.ones(count, dtype), **options)

    def broadcast(root):
        return lambda: world.broadcast(np.ones(8, "float32"), root=root)

    for count in (8, 1024, 300_000):
        for other in (count - 1, count + 1, count // 2, 0):
            check(allreduce(other), allreduce(count), f"passed {other}", f"passed {count}")
    check(allreduce(dtype="int32"), allreduce(), "int32", "float32")
    check(allreduce(op="max"), allreduce(), "max", "sum")
    check(allreduce(label="grads"), allreduce(label="loss"), "grads", "loss")
    check(broadcast(1), broadcast(0), "root")
    check(broadcast(0), allreduce(), "broadcast", "allreduce")
    check(lambda: world.barrier(wait=False).wait(), allreduce(), "barrier", "allreduce")

    def allgatherv(*counts):
        return lambda: world.allgatherv(np.ones(counts[world.rank]), np.ones(9), counts=counts)

    error = raised(allgatherv(2, 2, 2, 3) if world.rank == 3 else allgatherv(2, 2, 2, 2))
    assert_same_everywhere(world, error, standfast.Mismatch, error.ranks, "rank 3")


class OnAnAccelerator:
    def __dlpack__(self, **options):
        raise BufferError("the memory is on a device")


@on_ranks()
def test_one_ranks_bad_argument_fails_all_with_its_cause(world):
    x, out = np.ones(4), np.ones(16)
    frozen = np.ones(16)
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.ones(1), (4,), (0,))
    usual = {
        "allreduce": {"array": x},
        "broadcast": {"array": x, "root": 0},
        "allgather": {"array": x, "out": out},
        "barrier": {},
        "fan_in": {},
        "reduce": {"array": x},
        "reduce_scatter": {"array": out, "out": x},
        "gather": {"array": x, "out": out, "root": 1},
        "scatter": {"array": out, "out": x, "root": 1},
        "alltoall": {"array": x},
        "allgatherv": {"array": x, "out": out, "counts": [4] * 4},
        "alltoallv": {"array": x, "counts": [1] * 4},
    }
    cases = [
        ("allreduce", {"array": [1.0] * 4}, "type list"),
        ("allreduce", {"array": None}, "NoneType"),
        ("allreduce", {"array": frozen[:4]}, "read-only"),
        ("allreduce", {"array": repeated}, "share memory"),
        ("allreduce", {"array": np.ones(4, np.longdouble)}, "dtype"),
        ("allreduce", {"array": np.ones(4, object)}, "dtype"),
        ("allreduce", {"array": np.ones(4, ">f8")}, "dtype"),
        ("allreduce", {"array": np.ones(4, "datetime64[s]")}, "dtype"),
        ("allreduce", {"array": OnAnAccelerator()}, "the memory is on a device"),
        ("allreduce", {"op": "median"}, "'median'"),
        ("allreduce", {"op": 3}, "op must be"),
        ("allreduce", {"op": "bit_and"}, "bit_and"),
        ("allreduce", {"out": np.ones(5)}, "5 elements"),
        ("allreduce", {"out": np.ones(4, "float32")}, "float32"),
        ("allreduce", {"label": 7}, "label must be"),
        ("allreduce", {"label": "x" * 500}, "label"),
        ("broadcast", {"root": "zero"}, "root must be"),
        ("broadcast", {"root": 1.0}, "root must be"),
        ("broadcast", {"root": 2**70}, "root must be"),
        ("broadcast", {"root": 4}, "root 4"),
        ("allgather", {"out": out[:15]}, "15 elements"),
        ("allgather", {"out": frozen}, "out is read-only"),
        ("allgather", {"out": None}, "NoneType"),
        ("barrier", {"timeout": "soon"}, "timeout must be"),
        ("barrier", {"timeout": float("nan")}, "timeout must be"),
        ("barrier", {"timeout": -1}, "timeout must be"),
        ("barrier", {"lable": "x"}, "'lable'"),
        ("fan_in", {"root": None}, "root must be"),
        ("allreduce", {"array": np.zeros(4, "f8,O")}, "dtype"),
        ("allreduce", {"array": np.zeros(4, "f8,i4")}, "sum is not defined on elements of 12"),
        ("allreduce", {"op": "minloc"}, "minloc is not defined on float64"),
        ("allreduce", {"op": "custom"}, "op must be"),
        ("reduce", {"array": np.broadcast_to(np.ones(1), 2**56)}, "out of memory"),
        ("reduce_scatter", {"array": out[:15]}, "15 elements"),
        ("gather", {"out": None}, "NoneType"),
        ("scatter", {"array": "text"}, "type str"),
        ("alltoall", {"array": x[:3]}, "do not divide"),
        ("allgatherv", {"counts": None}, "counts must be a sequence"),
        ("allgatherv", {"counts": [4] * 3}, "3 entries for 4 ranks"),
        ("allgatherv", {"counts": [4, 4, 4, -4]}, "not -4"),
        ("allgatherv", {"counts": np.full(4, 4.0)}, "4.0"),
        ("allgatherv", {"counts": np.array(4)}, "raised TypeError"),
        ("allgatherv", {"offsets": [0, 4, 8, 2**63]}, f"offset {2**63}"),
        ("allgatherv", {"offsets": [0, 4, 8, 9]}, "overlap"),
        ("alltoallv", {"out": out[:4]}, "out_counts must be"),
    ]
    for name, bad, cause in cases:
        call = getattr(world, name)
        arguments = usual[name] | (bad if world.rank == 1 else {})
        persistent = getattr(world.persistent, name)(**arguments)
        for end in (partial(call, **arguments), call(**arguments, wait=False).wait, persistent.run):
            assert_same_everywhere(world, raised(end), standfast.InvalidArgument, [1], cause)

    for bad, good, cause in [
        (partial(world.barrier, wait=x), world.barrier, "raised ValueError"),
        (world.allreduce, partial(world.allreduce, x), "0 by position"),
        (partial(world.split, "red"), partial(world.split, 0), "color must be"),
        (partial(world.split, 0, 0.5), partial(world.split, 0), "key must be"),
        (world.split, partial(world.split, 0), "0 by position"),
        (partial(world.agree, -1), partial(world.agree, 1), "flags must be"),
        (partial(world.agree, 1, 2), partial(world.agree, 1), "2 by position"),
    ]:
        error = raised(bad if world.rank == 1 else good)
        assert_same_everywhere(world, error, standfast.InvalidArgument, [1], cause)
