"""Where a step commits. A job has one loop, so each case is a world of one in a forked child."""

import multiprocessing

import pytest
import torch
import torch._dynamo
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import standfast


def steps(**pieces):
    return standfast.protect(**pieces).steps(total=2)


def trainee():
    model = DistributedDataParallel(nn.Linear(2, 2))
    return model, torch.optim.SGD(model.parameters())


def backward(model):
    model(torch.ones(1, 2)).sum().backward()


def case_the_optimizer_commits_before_it_updates():
    model, optimizer = trainee()
    seen = []
    optimizer.register_step_pre_hook(lambda *_: seen.append(step.committed))
    for step in steps(model=model, optimizer=optimizer):
        with step:
            backward(model)
            seen.append(step.committed)
            optimizer.step()
    assert seen == [False, True] * 2
    optimizer.step()  # The loop's hook is gone.


def case_a_closure_commits_when_it_returns():
    model, optimizer = trainee()
    seen = []
    for step in steps(model=model, optimizer=optimizer):
        with step:
            optimizer.step(lambda step=step: seen.append(backward(model) or step.committed))
            seen.append(step.committed)
    assert seen == [False, True] * 2


def case_a_backward_pass_after_the_commit_is_refused():
    (first, first_optimizer), (second, second_optimizer) = trainee(), trainee()
    with pytest.raises(standfast.InvalidArgument, match="follows a collective"):
        for step in steps(a=first, b=second, c=first_optimizer, d=second_optimizer):
            with step:
                backward(first)
                first_optimizer.step()
                backward(second)
                second_optimizer.step()


def case_an_optimizer_that_is_not_protected_is_refused():
    model, optimizer = trainee()
    with pytest.raises(standfast.InvalidArgument, match="not passed to protect"):
        for step in steps(model=model):
            with step:
                optimizer.step()


def case_an_update_outside_the_block_is_refused():
    model, optimizer = trainee()
    with pytest.raises(standfast.InvalidArgument, match="belongs in `with step:`"):
        for _ in steps(model=model, optimizer=optimizer):
            optimizer.step()


def case_accumulating_over_steps_draws_a_warning():
    model, optimizer = trainee()
    with pytest.warns(UserWarning, match="accumulate them within one step"):
        for step in steps(model=model, optimizer=optimizer):
            with step:
                backward(model)


def case_buckets_start_with_the_last_layer_and_stay():
    layers = nn.Sequential(nn.Linear(2, 900), nn.Linear(900, 900), nn.Linear(900, 2))
    model = DistributedDataParallel(layers, bucket_cap_mb=1)
    for step in steps(model=model):
        with step:
            backward(model)
            buckets = model.reducer._get_zeros_like_grad_buckets()
            order = [id(parameter) for bucket in buckets for parameter in bucket.parameters()]
            assert len(buckets) > 1 and order[::-1] == [id(each) for each in layers.parameters()]


def run(case):
    dist.init_process_group("standfast", store=dist.HashStore(), rank=0, world_size=1)
    case()
    report(case.__name__)


for name, case in list(globals().items()):
    if name.startswith("case_"):
        child = multiprocessing.get_context("fork").Process(target=run, args=(case,))
        child.start()
        child.join()
