"""Tensors, optimizers and loaders as protected state, in one process."""

import random

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, WeightedRandomSampler

import standfast
from standfast._state import State
from standfast.torch._loader import batches_of
from standfast.torch._training import Training


def state_of(**pieces):
    training = Training(pieces, needs_ddp=False)
    return State(training.parts(), training)


def repair(source, target):
    description, regions = source.lend()
    for room, region in zip(target.make_room(description), regions, strict=True):
        room[:] = region
    target.adopt()
    target.load_own(source.save_own())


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

    at_repair = source.save_own()
    for pieces, state in ((old, source), (new, target)):
        state.load_own(at_repair)
        for _ in range(3):
            train(**pieces)
    torch.testing.assert_close(old["model"].state_dict(), new["model"].state_dict(), rtol=0, atol=0)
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


def test_a_model_of_another_shape_is_an_error():
    with pytest.raises(standfast.Error, match="parameter weight"):
        repair(state_of(model=nn.Linear(2, 2)), state_of(model=nn.Linear(3, 2)))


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
