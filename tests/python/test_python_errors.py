"""Disagreements and bad arguments: one error on all ranks, and the group stays usable."""

import pickle

import numpy as np
from python_jobs import on_ranks, raised

import standfast


def assert_same_everywhere(world, error, kind, ranks, *phrases):
    assert type(error) is kind, repr(error)
    assert error.ranks == ranks, (error.ranks, error)
    for phrase in phrases:
        assert phrase in str(error), (phrase, error)
    mine = str(error).encode().ljust(2000)
    gathered = bytearray(len(mine) * world.size)
    world.allgather(mine, gathered)
    assert gathered == mine * world.size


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
    }
    cases = [
        ("allreduce", {"array": [1.0] * 4}, "type list"),
        ("allreduce", {"array": None}, "NoneType"),
        ("allreduce", {"array": frozen[:4]}, "read-only"),
        ("allreduce", {"array": repeated}, "share memory"),
        ("allreduce", {"array": np.ones(4, complex)}, "dtype"),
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
    ]
    for name, bad, cause in cases:
        call = getattr(world, name)
        arguments = usual[name] | (bad if world.rank == 1 else {})
        for error in (raised(call, **arguments), raised(call(**arguments, wait=False).wait)):
            assert_same_everywhere(world, error, standfast.InvalidArgument, [1], cause)
