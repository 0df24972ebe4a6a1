"""Ranks that each know their own peers agree on the sets. Threads stand in for them."""

import concurrent.futures
import threading

import pytest

import standfast
from standfast._holders import agree
from standfast._replicas import Replicas

ALL, FIRST, SECOND = {0, 1, 2, 3}, {0, 1}, {2, 3}
PAIRS = Replicas(holders=((0, 1), (2, 3)))


class World:
    size = 4

    def __init__(self, rank, board, barrier):
        self.rank, self.board, self.barrier = rank, board, barrier

    def exchange(self, value):
        self.board[self.rank] = value
        self.barrier.wait()
        values = list(self.board)
        self.barrier.wait()
        return values

    def allreduce(self, x, op, label):
        x[0] = max(self.exchange(x[0]))

    def allgather(self, x, out, label):
        out[:] = b"".join(self.exchange(x))


def agreed(mains, pieces):
    board, barrier = [None] * 4, threading.Barrier(4, timeout=60)

    def one(rank):
        mine = {name: frozenset(peers) for name, peers in pieces[rank].items()}
        return agree(World(rank, board, barrier), frozenset(mains[rank]), mine)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(one, range(4))
    assert others == [first] * 3
    return first


def test_pieces_that_are_held_otherwise_than_the_rest_are_set_apart():
    pairs = [FIRST, FIRST, SECOND, SECOND]
    pieces = [{"rate": ALL, "shard": {rank}, "pair": pairs[rank]} for rank in range(4)]
    agreement = agreed([ALL] * 4, pieces)
    assert agreement.main == Replicas() and agreement.everywhere == {"rate", "shard", "pair"}
    assert agreement.apart == {"pair": PAIRS, "shard": Replicas(count=1)}


def test_a_piece_that_some_ranks_lack_is_held_there_like_the_rest():
    agreement = agreed([FIRST, FIRST, SECOND, SECOND], [{"head": {0}}, {"head": {1}}, {}, {}])
    assert agreement.main == PAIRS and not agreement.everywhere
    assert agreement.apart == {"head": Replicas(holders=((0,), (1,), (2, 3)))}


def test_ranks_that_contradict_each_other_are_refused():
    with pytest.raises(standfast.InvalidArgument, match="model: rank 0 takes it for the same"):
        agreed([ALL] * 4, [{"model": FIRST}, {"net": FIRST}, *[{"model": SECOND}] * 2])


@pytest.mark.parametrize(
    "replicas", [Replicas(count=3), Replicas(2, 3), Replicas(holders=((0, 1), (1, 2, 3)))]
)
def test_a_declaration_that_does_not_fit_has_no_shards(replicas):
    assert replicas.shards(4) is None
    assert Replicas(2, 1).shards(4) == PAIRS.shards(4) == {frozenset(FIRST), frozenset(SECOND)}
