"""Where a step commits. A job has one loop, so each case is a world of one in a forked child."""

import multiprocessing
import os
from types import SimpleNamespace

import pytest
import torch
import torch._dynamo
import torch.distributed as dist
from python_jobs import report
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, post_localSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import _random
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


def alternate(**intervals):
    (first, first_optimizer), (second, second_optimizer) = trainee(), trainee()
    for step in steps(a=first, b=second, c=first_optimizer, d=second_optimizer, **intervals):
        with step:
            backward(first)
            first_optimizer.step()
            backward(second)
            second_optimizer.step()
    return step


def case_a_backward_pass_after_the_commit_is_refused_without_snapshots():
    with pytest.raises(standfast.InvalidArgument, match="follows a collective"):
        alternate(snapshot_every=0)


def case_optimizers_of_two_models_bring_snapshots():
    assert alternate().committed


def case_two_optimizers_of_one_model_bring_none():
    model, _ = trainee()
    first, second = (torch.optim.SGD([each]) for each in model.parameters())
    with pytest.raises(standfast.InvalidArgument, match="pass snapshot_every=1"):
        for step in steps(model=model, first=first, second=second):
            with step:
                first.step()
                backward(model)
                second.step()


def case_an_optimizer_with_collectives_of_its_own_is_refused():
    class Averaging(torch.optim.SGD):
        def step(self):
            dist.all_reduce(torch.ones(1))

    model, _ = trainee()
    optimizer = Averaging(model.parameters())
    with pytest.raises(standfast.InvalidArgument, match="Averaging, which has collectives"):
        for step in steps(model=model, optimizer=optimizer):
            with step:
                optimizer.step()


def case_a_plateau_that_is_fed_after_the_commit_is_refused_beside_an_interlude():
    model, optimizer = trainee()
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    job = standfast.protect(model=model, optimizer=optimizer, plateau=plateau)
    job.after(print)
    with pytest.raises(standfast.InvalidArgument, match="a scheduler's step that follows"):
        for step in job.steps(total=2):
            with step:
                optimizer.step()
                plateau.step(1.0)
                dist.all_reduce(metric := torch.ones(1))
                plateau.step(metric.item())
    plateau.step(1.0)
    assert plateau.last_epoch == 2


def case_an_interlude_must_not_step_an_optimizer_over_protected_weights():
    model, optimizer = trainee()
    job = standfast.protect(model=model, optimizer=optimizer)
    job.after(lambda _: torch.optim.SGD(model.parameters()).step())
    with pytest.raises(standfast.InvalidArgument, match="must not update weights"):
        for _ in job.steps(total=1):
            pass


def case_a_veto_restores_modes_and_frozen_weights():
    model, optimizer = trainee()
    job, tries = standfast.protect(model=model, optimizer=optimizer), []

    def evaluate(_):
        tries.append((model.module.training, model.module.bias.requires_grad))
        model.eval().requires_grad_(False)
        if len(tries) == 1:
            job.report("link")

    job.after(evaluate)
    for _ in job.steps(total=1):
        pass
    assert tries == [(True, True)] * 2 and not model.training


def refused(match, **pieces):
    with pytest.raises(standfast.InvalidArgument, match=match):
        next(steps(**pieces))


def case_fsdp_1_is_refused():
    model = FullyShardedDataParallel(nn.Linear(2, 2), device_id=torch.device("cpu"))
    refused("model: FullyShardedDataParallel cannot be repaired. Use fully_shard", model=model)


def case_a_mesh_in_a_job_that_may_shrink_is_refused():
    os.environ["STANDFAST_MIN_RANKS"] = "0"
    model = fully_shard(nn.Linear(2, 2), mesh=init_device_mesh("cpu", (1,)))
    refused("may shrink, which a device mesh", model=model)


def case_a_veto_restores_the_tracker_of_dtensor_s_generator_with_no_broadcast():
    def stand_in(mesh, run_state_sync=True):  # Only a device has the real one.
        return SimpleNamespace(distribute_region_enabled=True, has_broadcast=run_state_sync)

    _random.OffsetBasedRNGTracker = stand_in
    model = fully_shard(nn.Linear(2, 2), mesh=init_device_mesh("cpu", (1,)))
    job, found = standfast.protect(model=model), []
    for step in job.steps(total=2):
        found.append(getattr(_random._rng_tracker, "has_broadcast", None))
        with step:
            _random._rng_tracker = None if len(found) == 3 else stand_in(None)
            if len(found) in (1, 3):  # The second time, it is absent as on a replacement.
                job.report("link")
    assert found == [None, None, True, False]


def case_zero_that_overlaps_with_ddp_is_refused():
    model, _ = trainee()
    zero = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, overlap_with_ddp=True)
    refused("optimizer: with overlap_with_ddp=True", model=model, optimizer=zero)


def case_post_local_sgd_is_refused():
    model, _ = trainee()
    state = post_localSGD_hook.PostLocalSGDState(None, None, start_localSGD_iter=2)
    model.register_comm_hook(state, post_localSGD_hook.post_localSGD_hook)
    refused("model: under post-local SGD", model=model)


def case_a_static_graph_with_a_built_in_hook_is_refused():
    model = DistributedDataParallel(nn.Linear(2, 2), static_graph=True)
    model._register_builtin_comm_hook(dist.BuiltinCommHookType.FP16_COMPRESS)
    refused("built-in communication hook", model=model)


def case_a_veto_restores_the_state_of_a_hook():
    def counting(state, bucket):
        state.calls += 1
        return default_hooks.allreduce_hook(state.group, bucket)

    model, optimizer = trainee()
    model.register_comm_hook(state := SimpleNamespace(group=dist.group.WORLD, calls=0), counting)
    job, calls = standfast.protect(model=model, optimizer=optimizer), []
    for step in job.steps(total=2):
        with step:
            backward(model)
            calls.append(state.calls)
            if len(calls) == 2:
                job.report("link")
            optimizer.step()
    assert calls == [1, 2, 2]


def case_a_stage_without_a_schedule_is_refused():
    stage = PipelineStage(nn.Linear(2, 2), 0, 1, torch.device("cpu"))
    refused("stage 0: it has no schedule", model=stage.submod)


def case_a_stage_that_is_made_after_protect_is_refused():
    job = standfast.protect(model=(model := nn.Linear(2, 2)))
    schedule = ScheduleGPipe(PipelineStage(model, 0, 1, torch.device("cpu")), 1)
    with pytest.raises(standfast.InvalidArgument, match="stage 0: it was made after protect"):
        for _ in job.steps(total=1):
            schedule.step(torch.ones(1, 2))


def case_a_pipeline_that_has_run_is_refused():
    schedule = ScheduleGPipe(PipelineStage(nn.Linear(2, 2), 0, 1, torch.device("cpu")), 1)
    schedule.step(torch.ones(1, 2))
    refused("stage 0: it has run before the loop", schedule=schedule)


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
