"""Tensors, optimizers and loaders as protected state, in one process."""

import random
import re

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, WeightedRandomSampler

import standfast
from standfast._batches import Undealable
from standfast._state import State
from standfast.torch._loader import batches_of
from standfast.torch._training import Training


def state_of(**pieces):
    training = Training(pieces)
    return State(training.parts(), training)


def returned(outcome):
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def lent_by(state):
    description, arrays = state.lend(0)
    return description, [(*each[:3], bytes(each.memory)) for each in arrays]


def repair(source, target):
    description, arrays = source.lend(0)
    for room, lent in zip(returned(target.make_room(0, description)), arrays, strict=True):
        assert room[:3] == lent[:3]
        room.memory[:] = lent.memory
    returned(target.adopt(0))
    returned(target.load_own(source.save_own()))


def trainee():
    model = nn.Sequential(nn.Conv2d(3, 4, 2), nn.BatchNorm2d(4), nn.Dropout())
    model.to(torch.bfloat16, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3])
    return {"model": model, "optimizer": optimizer, "scheduler": scheduler}


def train(model, optimizer, scheduler):
    optimizer.zero_grad()
    model(torch.randn(2, 3, 4, 4, dtype=torch.bfloat16)).square().sum().backward()
    optimizer.step()
    scheduler.step()


def test_a_fresh_model_and_optimizer_go_on_as_the_trained_ones_do():
    old, new = trainee(), trainee()
    source, target = state_of(**old), state_of(**new)
    addresses = [parameter.data_ptr() for parameter in new["model"].parameters()]
    train(**old)
    train(**old)
    repair(source, target)
    assert addresses == [parameter.data_ptr() for parameter in new["model"].parameters()]
    weight = new["model"][0].weight
    assert new["optimizer"].state[weight]["exp_avg"].stride() == weight.stride()

    assert lent_by(source) == lent_by(target)

    at_repair = source.save_own()
    for pieces, state in ((old, source), (new, target)):
        state.load_own(at_repair)
        for _ in range(3):
            train(**pieces)
    torch.testing.assert_close(old["model"].state_dict(), new["model"].state_dict(), rtol=0, atol=0)
    assert lent_by(source) == lent_by(target)
    assert old["scheduler"].get_last_lr() == new["scheduler"].get_last_lr()


def test_an_optimizer_keeps_its_groups_and_the_dtypes_of_its_state():
    def make():
        model = nn.Linear(2, 2).double()
        return {"model": model, "optimizer": torch.optim.NAdam(model.parameters())}

    old, new = make(), make()
    source, target = state_of(**old), state_of(**new)
    group = new["optimizer"].param_groups[0]
    old["optimizer"].param_groups[0]["lr"] = 0.5
    old["model"](torch.ones(2).double()).sum().backward()
    old["optimizer"].step()
    repair(source, target)
    assert new["optimizer"].param_groups[0] is group
    assert group["lr"] == 0.5
    states = [each["optimizer"].state[each["model"].bias] for each in (old, new)]
    assert states[0]["mu_product"].dtype != old["model"].bias.dtype
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_strided_tensor_is_restored_without_touching_its_neighbours():
    source, target = torch.arange(6.0).view(3, 2), torch.full((3, 2), -1.0)
    repair(state_of(column=source[:, 0]), state_of(column=target[:, 0]))
    assert target.tolist() == [[0, -1], [2, -1], [4, -1]]


def with_table(rows):
    model = nn.Linear(2, 2)
    model.register_buffer("table", torch.zeros(rows))
    return model


@pytest.mark.parametrize(
    ("saved", "here", "problem"),
    [
        (nn.Linear(2, 2), nn.Linear(3, 2), "model.weight is float32[2, 3] here, but was saved as"),
        (nn.Linear(2, 2), nn.Linear(2, 2).double(), "model.weight is float64[2, 2] here"),
        (nn.Linear(2, 2), nn.Linear(2, 2, False), "model.bias was saved, but is not protected"),
        (nn.Linear(2, 2, False), nn.Linear(2, 2), "model.bias is protected here, but was not"),
        (with_table(3), with_table(4), "model.table is float32[4] here"),
    ],
)
def test_a_model_that_does_not_fit_is_named_and_left_alone(saved, here, problem):
    before = here.weight.clone()
    with pytest.raises(standfast.InvalidArgument, match=re.escape(problem)):
        repair(state_of(model=saved), state_of(model=here))
    assert torch.equal(here.weight, before)


def test_another_kind_of_optimizer_does_not_fit():
    model = nn.Linear(2, 2)
    sgd, adam = (kind(model.parameters()) for kind in (torch.optim.SGD, torch.optim.Adam))
    with pytest.raises(standfast.InvalidArgument, match=r"optimizer is Adam .* saved as SGD"):
        repair(state_of(model=model, optimizer=sgd), state_of(model=model, optimizer=adam))


def test_an_optimizer_must_not_be_declared_the_same_over_different_shards():
    experts = nn.Linear(2, 2)
    optimizer = torch.optim.SGD(experts.parameters())
    pieces = {"experts": standfast.Replicated(experts, count=2), "optimizer": optimizer}
    with pytest.raises(standfast.InvalidArgument, match="different shards of experts"):
        Training(pieces, rank=0, size=4)
    Training({**pieces, "optimizer": standfast.Replicated(optimizer, count=2)}, rank=0, size=4)


def test_a_declared_module_s_optimizer_does_not_count_as_a_second_one():
    dense, experts = nn.Linear(2, 2), nn.Linear(2, 2)
    first, second = (torch.optim.SGD(each.parameters()) for each in (dense, experts))
    plain = {"dense": dense, "first": first, "experts": experts, "second": second}
    declared = {name: standfast.Replicated(plain[name], count=2) for name in ("experts", "second")}
    assert Training(plain).needs_snapshots(interludes=False)
    assert not Training(plain | declared).needs_snapshots(interludes=False)


def test_a_scheduler_that_needs_a_metric_brings_snapshots_unless_there_are_interludes():
    class Patient(torch.optim.lr_scheduler.StepLR):
        def step(self, metric):
            raise AssertionError

        def _initial_step(self):
            pass

    pieces = trainee()
    assert not Training(pieces).needs_snapshots(interludes=False)
    training = Training(pieces | {"scheduler": Patient(pieces["optimizer"], 1)})
    assert training.needs_snapshots(interludes=False)
    assert not training.needs_snapshots(interludes=True)


def test_models_that_cannot_be_protected_are_named():
    pieces = trainee()
    with pytest.raises(standfast.InvalidArgument, match=r"optimizer: .* would train alone"):
        Training(pieces, rank=0, size=2)
    with pytest.raises(standfast.InvalidArgument, match=r"optimizer: .* was not given"):
        state_of(optimizer=pieces["optimizer"])
    with pytest.raises(standfast.InvalidArgument, match=r"model.*: it is on meta"):
        state_of(model=nn.Linear(2, 2, device="meta"))


def test_a_veto_takes_back_the_schedule_and_clears_the_gradients():
    pieces = trainee()
    state = state_of(**pieces)
    state.mark()
    train(**pieces)
    assert pieces["optimizer"].param_groups[0]["lr"] < 1e-3
    state.undo()
    assert pieces["optimizer"].param_groups[0]["lr"] == 1e-3 and pieces["scheduler"].last_epoch == 0
    assert all(parameter.grad is None for parameter in pieces["model"].parameters())


class Stream(IterableDataset):
    def __len__(self):
        return 12

    def __iter__(self):
        return iter(random.sample(range(12), 12))


SAMPLES = list(range(12))
LOADERS = {
    "shuffle": lambda: DataLoader(SAMPLES, 3, shuffle=True),
    "own generator": lambda: DataLoader(SAMPLES, 3, True, generator=torch.Generator()),
    "distributed": lambda: DataLoader(SAMPLES, 3, sampler=DistributedSampler(SAMPLES, 1, 0)),
    "unbatched": lambda: DataLoader(SAMPLES, None, sampler=WeightedRandomSampler([1] * 12, 4)),
    "iterable": lambda: DataLoader(Stream(), 3),
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_batch_follows_from_its_index_alone(name):
    def fetch(indices):
        random.seed(1)
        torch.manual_seed(1)
        before = torch.get_rng_state(), random.getstate()
        batches = batches_of(LOADERS[name]())
        found = {index: torch.as_tensor(batches.fetch(index, 12)).tolist() for index in indices}
        assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()
        return [found[index] for index in range(12)]

    in_order = fetch(range(12))
    assert in_order[:4] != in_order[4:8] != in_order[8:]
    assert fetch([6, 7, 7, 8, 9, 10, 11, 5, 4, 3, 2, 1, 0]) == in_order


def test_skipped_batches_are_not_loaded():
    loaded = []
    loader = DataLoader(SAMPLES, 3, collate_fn=loaded.extend)
    batches_of(loader).fetch(7, 100)
    assert loaded == [9, 10, 11]


@pytest.mark.parametrize(
    "options", [{"batch_size": 2}, {"batch_size": 2, "drop_last": True}, {"batch_size": None}]
)
def test_dealt_batches_are_those_of_the_full_job(options):
    def batches(rank):
        samples = list(range(14))
        sampler = DistributedSampler(samples, 3, rank, seed=5)
        return batches_of(DataLoader(samples, sampler=sampler, **options))

    ranks = [batches(rank) for rank in range(3)]
    steps = 2 * ranks[0].length
    full = [each.fetch(index, steps) for index in range(steps) for each in ranks]
    for first in range(2):
        dealer = batches(2)
        dealt = [dealer.deal(at, 2, len(full), 3) for at in range(first, len(full), 2)]
        assert repr(dealt) == repr(full[first::2])


@pytest.mark.parametrize("name", LOADERS)
def test_a_loader_that_does_not_cover_all_ranks_is_not_dealt(name):
    with pytest.raises(Undealable):
        batches_of(LOADERS[name]()).deal(0, 2, 12, 3)


def test_a_padding_step_adds_nothing_to_the_gradient():
    model = nn.Linear(1, 1)
    training = Training({"model": model})
    for padding, sample, expected in [(True, float("nan"), 0), (False, 3.0, 3)]:
        training.step_began(padding)
        model(torch.tensor([sample])).sum().backward()
        training.step_ended(committed=True, finished=True)
        assert model.weight.grad.item() == expected
