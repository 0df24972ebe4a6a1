"""DataLoaders and StatefulDataLoaders give the same batches wherever they are opened."""

import multiprocessing
import random
import subprocess
import types

import numpy as np
import pytest
import torch
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    get_worker_info,
)
from torchdata.stateful_dataloader import StatefulDataLoader
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

import standfast
from standfast import _process
from standfast._course import SEEDS
from standfast._keeper import Keeper
from standfast.torch._training import Training
from standfast.torch._workers import sheltered

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(set_vital|has no state_dict|worker processes in total|multi-threaded)"
)


@pytest.fixture(autouse=True)
def _rank_0(monkeypatch):
    monkeypatch.setattr(_process, "init", lambda: types.SimpleNamespace(rank=0, size=1))


def augmented(*numbers):
    return torch.tensor([*numbers, random.random(), np.random.rand(), torch.rand(()).item()])


class Stateless(IterableDataset):
    """The second of two workers has more than the first."""

    def numbers(self):
        worker = get_worker_info()
        return range(7) if worker is None else [range(2), range(2, 7)][worker.id]

    def __iter__(self):
        return (augmented(n) for n in random.sample(self.numbers(), len(self.numbers())))


class Stream(Stateless):
    """Goes back to its start when it ends."""

    next = 0

    def state_dict(self):
        return {"next": self.next}

    def load_state_dict(self, saved):
        self.next = saved["next"]

    def __iter__(self):
        for number in self.numbers()[self.next :]:
            self.next += 1
            yield augmented(number)
        self.next = 0


class Table:
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return augmented(index)


class Yearly(Table):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __getitem__(self, index):
        return augmented(index, self.epoch)


class Counting(Table):
    count = 0

    def state_dict(self):
        return {"count": self.count}

    def load_state_dict(self, saved):
        self.count = saved["count"]

    def __getitem__(self, index):
        self.count += 1
        return augmented(index, self.count)


WORKERS = {"num_workers": 2}
PERSISTENT = {**WORKERS, "persistent_workers": True}
LOADERS = {
    "a stream": lambda: StatefulDataLoader(Stream(), 2),
    "a stream with persistent workers": lambda: StatefulDataLoader(Stream(), 2, **PERSISTENT),
    "no state": lambda: StatefulDataLoader(Stateless(), 2),
    "a table": lambda: StatefulDataLoader(Table(), 2, shuffle=True),
    "a table with state": lambda: StatefulDataLoader(Counting(), 2, shuffle=True),
    "a table with state and PyTorch's sampler": lambda: StatefulDataLoader(
        Counting(), 2, sampler=RandomSampler(Table())
    ),
    "persistent workers and set_epoch": lambda: DataLoader(Yearly(), 2, True, **PERSISTENT),
}
SLOW_LOADERS = {
    "a stream with workers": lambda: StatefulDataLoader(Stream(), 2, **WORKERS),
    "a stream with rare snapshots": lambda: StatefulDataLoader(
        Stream(), 2, snapshot_every_n_steps=3, **WORKERS
    ),
    "no state, with workers": lambda: StatefulDataLoader(Stateless(), 2, **WORKERS),
    "a table with state and workers": lambda: StatefulDataLoader(Counting(), 2, True, **WORKERS),
    "persistent workers": lambda: DataLoader(Table(), 2, True, **PERSISTENT),
}
BATCHES = 9  # Into the third round of four.


class Rank:
    def __init__(self, make, seed):
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(seed)
        training = Training({})
        self.batches = training.batches(make())
        own = {SEEDS: self.batches.origins, **self.batches.own, **training.global_streams()}
        self.keeper = Keeper(own, training.array_kinds, training.stateful)

    def read(self, index):
        return self.batches.fetch(index, BATCHES).tolist()


def check_resuming(make, places):
    """A survivor goes back to each place, and a replacement with other seeds begins there."""
    survivor, saved, batches = Rank(make, 1), [], []
    for index in range(BATCHES):
        saved.append(survivor.keeper.save())
        batches.append(survivor.read(index))
    for first in places:
        # What a script that sets no seed would have read first is of no account.
        for rank in (survivor, Rank(make, 2 if first else 1)):
            rank.keeper.load(saved[first])
            assert [rank.read(index) for index in range(first, BATCHES)] == batches[first:], first
            rank.batches.close()
    return batches


@pytest.mark.parametrize(
    "name", [*LOADERS, *(pytest.param(name, marks=pytest.mark.long) for name in SLOW_LOADERS)]
)
def test_a_loader_resumes_with_the_same_batches(name):
    places = [7] if "workers" in name and name in LOADERS else range(BATCHES)
    batches = check_resuming({**LOADERS, **SLOW_LOADERS}[name], places)
    rounds = [[sample for batch in batches[at : at + 4] for sample in batch] for at in (0, 4)]
    assert all(sorted(sample[0] for sample in each) == [*range(7)] for each in rounds)
    draws = [round(draw, 6) for each in rounds for sample in each for draw in sample[-3:]]
    assert len(set(draws)) == len(draws)
    if "set_epoch" in name:
        assert [{sample[1] for sample in each} for each in rounds] == [{0}, {1}]


def test_a_worker_that_has_ended_stays_so_without_batching():
    samples = check_resuming(lambda: StatefulDataLoader(Stream(), None, **WORKERS), [5])
    assert [sample[0] for sample in samples] == [0, 2, 1, 3, 4, 5, 6, 0, 2]


def test_the_scripts_own_state_dict_follows_the_loop():
    loader = StatefulDataLoader(Stream(), 2)
    Rank(lambda: loader, 1).read(0)
    again = StatefulDataLoader(Stream(), 2)
    again.load_state_dict(loader.state_dict())
    assert [sample[0] for sample in Rank(lambda: again, 1).read(1)] == [2, 3]


@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_a_worker_outlives_a_drains_signal_but_not_its_ranks(name):
    others = set(multiprocessing.active_children())
    with sheltered():
        batches = iter(DataLoader(range(9), num_workers=1))
    (worker,) = set(multiprocessing.active_children()) - others
    assert next(batches) == 0
    subprocess.run(["sh", "-c", f"kill -{name} {worker.pid}"], check=True)
    assert [next(batches) for _ in range(8)] == [*range(1, 9)]
    worker.terminate()
    worker.join(60)
    assert worker.exitcode == 0


def test_a_plain_loader_without_a_length_points_to_the_stateful_one():
    with pytest.raises(standfast.InvalidArgument, match="torchdata's StatefulDataLoader"):
        Training({}).batches(DataLoader(Stream()))


@pytest.mark.parametrize(
    ("kind", "sampler"),
    [(DataLoader, DistributedSampler), (StatefulDataLoader, StatefulDistributedSampler)],
)
def test_dealt_lists_are_those_of_the_full_job_and_an_epoch_opens_the_loader_once(kind, sampler):
    class Samples(list):
        def set_epoch(self, epoch):
            opened.append(epoch)

    def batches(rank):
        samples = Samples(range(40))
        found = Training({}).batches(kind(samples, 2, sampler=sampler(samples, 3, rank, seed=5)))
        found.group_by(3)
        return found

    opened, ranks = [], [batches(rank) for rank in range(3)]
    full = [each.fetch(index, 6) for index in range(6) for each in ranks]
    assert [len(item) for item in full[::3]] == [3, 3, 1] * 2
    for first in range(2):
        opened, dealer = [], batches(2)
        dealt = [dealer.deal(at, 2, len(full), 3) for at in range(first, len(full), 2)]
        assert repr(dealt) == repr(full[first::2]) and opened == [0, 1]
