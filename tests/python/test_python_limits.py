"""A rank reaches a limit, is told which, and goes on."""

import numpy as np
from python_jobs import on_ranks, refused, table

import standfast


@on_ranks(ranks=1)
def test_groups_and_their_names(world):
    refused("the name has more than 128 bytes", world.subgroup, [0], name="n" * 129)
    groups = [world.subgroup([0], name="n" * 128) for _ in range(1024)]
    refused("at most 1024 groups besides the world", world.subgroup, [0])
    groups.pop()
    world.subgroup([0]).barrier()


@on_ranks(ranks=2)
def test_labels_elements_and_keys(world):
    world.barrier(label="l" * 128)
    refused("the limit is 128", world.barrier, label="l" * (128 + world.rank))

    world.allreduce(np.zeros(1, [("x", "u1", 256)]), lambda left, _: left)
    wide = np.zeros(1, [("x", "u1", 257)])
    refused("256", world.allreduce, wide, lambda left, _: left)

    table().set("k" * 4096, b"")
    refused("a key of the table has at most 4096 bytes", table().set, "k" * 4097, b"")
    standfast.store().put("k" * 4096, bytes(4 << 20))
