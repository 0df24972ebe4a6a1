"""The pieces that a drill compares, in one process."""

import collections
import random

import numpy as np
import torch
from torch import nn

from standfast._framework import Framework
from standfast._state import State
from standfast.torch._training import Training


def protected(framework, **own):
    parts = framework.parts()
    parts.own.update(own)
    return State(parts, framework)


def changed_by(state, change):
    before = dict(state.pieces())
    change()
    after = dict(state.pieces())
    return {name for name in before | after if before.get(name) != after.get(name)}


def test_each_change_shows_in_the_piece_that_the_script_knows():
    rng, window = np.random.default_rng(0), collections.deque([1.0])
    values = {"best": 0.0, "window": window, "by": {(1, "a"): [np.zeros(2), {3}]}, "\ud800": 1}
    values[np.int64(4)] = np.float32(1)
    state = protected(Framework({"rng": rng}), state=values)
    pair = values["by"][1, "a"]
    for change, name in [
        (lambda: values.update(best=-0.0), "state['best']"),
        (lambda: values.update(new=None), "state['new']"),
        (lambda: values.update({4: np.float64(1)}), "state[4]"),
        (lambda: window.append(2.0), "state['window']"),
        (lambda: pair[0].fill(1), "state['by'][(1, 'a')][0]"),
        (lambda: pair[1].add(4), "state['by'][(1, 'a')][1]"),
        (rng.random, "rng"),
        (random.random, "?Python's generator"),
        (np.random.random, "?NumPy's generator"),
    ]:
        assert changed_by(state, change) == {name}


def test_where_a_value_lies_is_no_difference():
    values = {"list": [1], "nested": [{"array": np.zeros(2)}], "empty": {}}
    state = protected(Framework({}), state=values)
    saved = state.save_own()
    anew = {"list": [1], "nested": [{"array": np.zeros(2)}], "empty": {}}
    assert changed_by(state, lambda: (values.update(anew), state.note_step(5))) == set()
    assert state.save_own() != saved


def test_the_pieces_of_a_model_in_training():
    model = nn.ModuleDict({"linear": nn.Linear(2, 2), "bn": nn.BatchNorm1d(2)})
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    state = protected(Training({"model": model, "optimizer": optimizer, "scheduler": scheduler}))

    def step():
        model["bn"](model["linear"](torch.randn(3, 2))).sum().backward()
        optimizer.step()
        scheduler.step()

    assert changed_by(state, step) >= {
        "model's buffers.bn.running_mean",
        "optimizer.param_groups.0.lr",
        "scheduler.last_epoch",
        "?PyTorch's generator",
    }
    arrays = {each.name for each in state.lend(0)[1]}
    assert arrays >= {"model.linear.weight", "optimizer.state.0.exp_avg"}
    assert not arrays & dict(state.pieces()).keys()
