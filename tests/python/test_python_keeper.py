"""Saving and restoring protected values."""

import array
import collections
import copy
import random

import numpy as np
import pytest

import standfast
from standfast._framework import Framework
from standfast._keeper import Keeper


def keeper_of(**objects):
    framework = Framework({})
    return Keeper(objects, framework.array_kinds, framework.stateful)


def plain_values():
    return {
        "atoms": [None, True, 2**80, -0.0, float("inf"), 0.1, "é\ud800", b"\0\xff", 1j],
        (1, "key"): {3: frozenset({1, 2}), None: {"a"}},
        "counter": collections.Counter({30: 1}),
        "ordered": collections.OrderedDict(b=1, a=2),
        "window": collections.deque([1, 2], maxlen=2),
        "groups": collections.defaultdict(list, a=[1]),
        "scalars": (np.float32(0.1), np.float64(2), np.int64(3), np.bool_(True)),
        "arrays": [np.arange(6).reshape(2, 3).T, np.zeros((0, 2)), np.array(5), np.arange(9)[::2]],
        "builtin": [array.array("f", [1.5]), bytearray(b"abc"), bytearray()],
    }


def test_values_come_back_with_their_types_in_another_process():
    state, fresh = {}, {}
    sender, receiver = keeper_of(state=state), keeper_of(state=fresh)
    state.update(plain_values())
    receiver.load(sender.save())
    assert repr(fresh) == repr(plain_values())


def test_equal_state_gives_equal_bytes():
    shared = [1]
    one = keeper_of(state={"set": {0, 8, 16}, "a": shared})
    other = keeper_of(state={"set": {16, 8, 0}, "a": copy.copy(shared)})
    before = one.save()
    assert before == other.save()
    shared.append(2)
    assert one.save() != before


def test_the_scripts_own_references_are_restored_in_place():
    history, weights, generator = [1], np.ones(3), random.Random(1)
    state = {"history": history, "weights": weights, "generator": generator}
    keeper = keeper_of(state=state)
    saved = keeper.save()
    drawn = generator.random()
    history.append(2)
    weights[:] = 0
    state.update(history=[], weights=None, extra=1)
    keeper.load(saved)
    assert state["history"] is history and state["weights"] is weights and "extra" not in state
    assert history == [1] and (weights == 1).all() and generator.random() == drawn


def test_an_array_that_the_state_merely_points_to_is_not_overwritten():
    dataset = np.arange(6.0).reshape(3, 2)
    state = {"previous": dataset[0]}
    keeper = keeper_of(state=state)
    state["previous"] = dataset[1]
    saved = keeper.save()
    state["previous"] = dataset[2]
    keeper.load(saved)
    assert state["previous"].tolist() == [2, 3] and dataset.ravel().tolist() == list(range(6))


def test_arrays_are_sent_from_where_they_lie_to_where_they_belong():
    source, target = np.arange(5.0), np.zeros(5)
    description, (sent,) = keeper_of(weights=source).lend()
    (room,) = keeper_of(weights=target).make_room(description)
    source[0] = 9
    room.memory[:] = sent.memory
    assert target.tolist() == [9, 1, 2, 3, 4]


def test_an_array_of_another_shape_is_an_error():
    with pytest.raises(standfast.Error, match="cannot restore weights"):
        keeper_of(weights=np.zeros(4)).load(keeper_of(weights=np.zeros(5)).save())


@pytest.mark.parametrize(
    "value", [object(), np.array([None]), print, collections.defaultdict(lambda: 1)]
)
def test_a_new_value_that_is_not_plain_is_refused_by_its_path(value):
    state = {}
    keeper = keeper_of(state=state)
    state["deep"] = [0, value]
    with pytest.raises(standfast.InvalidArgument, match=r"state\['deep'\]\[1\]"):
        keeper.save()


def test_arrays_are_lent_by_name_and_in_c_order():
    matrix = np.arange(6, dtype=np.int16).reshape(2, 3).T
    state = {"layers": [{"w": matrix}], 1: array.array("d", [2]), "1": bytearray(3)}
    _, arrays = keeper_of(net=state).lend()
    assert [each[:3] for each in arrays] == [
        ("net.layers.0.w", "int16", [3, 2]),
        ("net.1", "float64", [1]),
        ("net.1#2", "uint8", [3]),
    ]
    assert bytes(arrays[0].memory) == matrix.tobytes("C")


class Copying:
    def __init__(self, size=3):
        self.values = {"mean": np.zeros(size), "seen": [1]}

    def state_dict(self):
        return self.values

    def load_state_dict(self, saved):
        self.values = copy.deepcopy(saved)


def test_an_object_that_loads_a_copy_is_still_described_as_its_source_is():
    source, target = keeper_of(average=Copying()), keeper_of(average=Copying())
    for _ in range(2):
        target.load(source.save())
        assert target.save() == source.save()
