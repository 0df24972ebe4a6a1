"""The code for GPUs, as far as it runs without one. test_torch_gpu.py has the real thing."""

import subprocess
import sys

import pytest
import stand_in_device
import torch
from python_jobs import DEADLINE, SCRIPTS, launch
from stand_in_device import OnDevice, promised

from standfast._keeper import Keeper
from standfast.torch._tensors import Tensors
from standfast.torch._training import Training


@pytest.fixture
def device(monkeypatch):
    stand_in_device.install(monkeypatch.setattr)
    return stand_in_device


def values_in_memory(tensor):
    """Without a wait for any stream."""
    return tensor.as_subclass(torch.Tensor).tolist()


def test_the_stand_in_shows_a_missing_wait(device):
    tensor = promised([1, 2])
    with device.stream(device.Stream()):
        assert tensor.tolist() == [-5, -5]
    assert tensor.tolist() == [1, 2]


def test_collectives_follow_the_streams(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    program = SCRIPTS / "device_cases.py", "stand-in", "standfast", "gloo"
    outcome = launch(*program, ranks=2, torch=True, fork=True).succeeded()
    assert len(outcome.reports("passed")) == 2 * 2 * 11


def test_state_is_saved_after_all_streams_and_restored_before_any(device):
    with device.stream(device.Stream()):
        state = {"moment": promised([[1.0, 2.0], [3.0, 4.0]]).T}
    moment = state["moment"]
    keeper = Keeper({"state": state}, [Tensors()], lambda value: None)
    saved = keeper.save()
    moment.fill_(0)
    keeper.load(saved)
    assert state["moment"] is moment and values_in_memory(moment) == [[1, 3], [2, 4]]


def test_state_that_a_replacement_lacks_is_made_on_its_own_gpu(device, monkeypatch):
    layout = Tensors().layout(promised([1.0]))
    replacement = Tensors()
    replacement.layout(promised([0.0]))
    monkeypatch.setattr(device.DEVICE, "where", torch.device("meta"))
    assert replacement.allocate(layout).is_meta
    assert replacement.allocate(Tensors().layout(torch.ones(1))).is_cpu


def test_the_gpus_generator_is_protected_and_its_work_comes_before_the_vote(device):
    weights = promised([1.0])
    training = Training({"weights": weights})
    stream = training.parts().own["PyTorch's CUDA generator"]
    before = stream.state_dict()
    drawn = torch.rand(3, generator=device.DEVICE.generator)
    stream.load_state_dict(before)
    assert torch.equal(torch.rand(3, generator=device.DEVICE.generator), drawn)
    training.before_vote()
    assert isinstance(weights, OnDevice) and values_in_memory(weights) == [1]


SPARE = """
import os, traceback, torch

def trap(owner, name):
    setattr(owner, name, lambda *_, **__: traceback.print_stack() or os._exit(1))

torch.cuda.device_count = lambda: 1
trap(torch._C, "_cuda_getDeviceCount")
trap(torch._C, "_cuda_init")
trap(torch.autograd, "backward")  # Its engine counts the devices.

from standfast.torch import _warm
_warm.preload()
_warm.prepare_spare()
"""


@pytest.mark.long
def test_a_spare_touches_no_gpu():
    subprocess.run([sys.executable, "-c", SPARE], check=True, timeout=DEADLINE)
