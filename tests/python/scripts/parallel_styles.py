"""A small model in each parallel style. Each function gives what to protect, and one step."""

import dataclasses
import random
import warnings
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.nn import functional as differentiable
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor import parallel as tp
from torch.nn.parallel import DistributedDataParallel

from standfast.torch import _ddp

WIDTH = 6
warnings.filterwarnings(
    "ignore", ".*(may not have complete support|is deprecated|existing checkpoint)"
)


class Moments:
    """The script replaces `reach`, to die at one of them, and keeps `step` up to date."""

    reach = staticmethod(lambda moment: None)
    step = None
    is_plain = False


def _meet(moment, tensor):
    """Like many scripts, it gives up at a NaN: here from the depth of a pass."""
    Moments.reach(moment)
    # A pipeline infers shapes from memory that it has not cleared.
    if Moments.step and Moments.step.disturbed and tensor.isnan().any():
        raise FloatingPointError(f"NaN in {moment}")


class Block(nn.Module):
    def __init__(self, norm=nn.LayerNorm, hidden=7):
        super().__init__()
        self.norm = norm(WIDTH)
        self.up = nn.Linear(WIDTH, hidden)
        self.down = nn.Linear(hidden, WIDTH)
        self.drop = nn.Dropout(0.1)

    def forward(self, x):
        x = x + self.drop(self.down(self.up(self.norm(x)).relu()))
        self.watch(x)
        return x * 1

    @torch.compiler.disable
    def watch(self, x):
        _meet("forward", x)
        if x.requires_grad:
            x.register_hook(lambda gradient: _meet("backward", gradient))


def net(**options):
    """Its hidden layers shard unevenly, and of its head one rank has all and the next nothing."""
    blocks = (Block(**options) for _ in range(3))
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), *blocks, nn.Linear(WIDTH, 1))


def batch(device="cpu"):
    x = torch.randn(8, WIDTH, device=device)
    return x, x.sum(1, keepdim=True) * random.random()


def loss_of(model, device="cpu"):
    x, y = batch(device)
    return (model(x).float() - y).square().mean()


@dataclasses.dataclass
class Trainee:
    pieces: dict
    step: Callable[[], None]
    #: Ranks with one seed draw the same batches.
    seed: int = dataclasses.field(default_factory=dist.get_rank)
    evaluate: Callable[[], torch.Tensor] | None = None


def usual(model, optimizer=None, passes=None, **options):
    optimizer = optimizer or torch.optim.AdamW(model.parameters(), 0.01)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    def clipped():
        optimizer.zero_grad()
        loss_of(model).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)

    def step():
        (passes or clipped)()
        optimizer.step()
        Moments.reach("update")
        scheduler.step()
        dist.all_reduce(torch.ones(1))  # For the log.

    options.setdefault("evaluate", lambda: loss_of(model))
    return Trainee(
        {"model": model, "optimizer": optimizer, "scheduler": scheduler}, step, **options
    )


def mesh_of(**sizes):
    return init_device_mesh("cpu", tuple(sizes.values()), mesh_dim_names=tuple(sizes))


def sharded(model, **options):
    for block in model:
        if isinstance(block, Block):
            fully_shard(block, **options)
    return fully_shard(model, **options)


def everyone():
    return mesh_of(dp=dist.get_world_size())


def ddp():
    return usual(DistributedDataParallel(net(norm=nn.BatchNorm1d), bucket_cap_mb=0.0002))


def ddp_with_bucket_views_autocast_and_a_hook():
    model = DistributedDataParallel(net(), gradient_as_bucket_view=True, bucket_cap_mb=0.0002)
    model.register_comm_hook(None, default_hooks.bf16_compress_hook)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    scaler = torch.GradScaler("cpu", growth_interval=2)

    def backward():
        with torch.autocast("cpu"):
            loss = loss_of(model)
        scaler.scale(loss).backward()

    def step():
        with model.no_sync():
            backward()
        backward()
        scaler.step(optimizer)
        Moments.reach("update")
        scaler.update()
        optimizer.zero_grad(set_to_none=False)

    return Trainee({"model": model, "optimizer": optimizer, "scaler": scaler}, step)


def ddp_with_power_sgd():
    model = DistributedDataParallel(net(), bucket_cap_mb=0.0002)
    state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=1)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    _ddp.settle(model)  # Its bits depend on the order in the bucket.
    return usual(model)


def ddp_with_a_static_graph():
    model = net(norm=nn.BatchNorm1d)
    model.unused = nn.Parameter(torch.ones(3))
    model = DistributedDataParallel(model, static_graph=True, bucket_cap_mb=0.0002)
    model.register_comm_hook(None, default_hooks.bf16_compress_hook)
    return usual(model)


def ddp_compiled():
    return usual(torch.compile(DistributedDataParallel(net()), backend="aot_eager"))


def ddp_over_subgroups():
    group, _ = dist.new_subgroups(2)
    trainee = usual(DistributedDataParallel(net(), process_group=group))
    # Unless each pair has a scheduler of its own, a repair gives it the other's.
    trainee.pieces["scheduler"].gamma = 0.8 + dist.get_rank() // 2 / 10
    return trainee


class GatheringNorm(nn.BatchNorm1d):
    """Has SyncBatchNorm's traffic, a gather forward and a sum backward, on CPU tensors."""

    def forward(self, x):
        mine = torch.stack([x.mean(0), x.square().mean(0)])
        mean, square = torch.stack(differentiable.all_gather(mine)).mean(0)
        self.running_mean.lerp_(mean.detach(), 0.1)
        return (x - mean) * (square - mean.square() + 1e-3).rsqrt() * self.weight + self.bias


def ddp_with_synchronised_statistics():
    return usual(DistributedDataParallel(net(norm=GatheringNorm), bucket_cap_mb=0.0002))


def ddp_with_sync_batch_norm():
    device = torch.device("cuda", dist.get_rank() % torch.cuda.device_count())
    torch.cuda.set_device(device)
    model = DistributedDataParallel(net(norm=nn.SyncBatchNorm).to(device))

    def passes():
        model.zero_grad()
        loss_of(model, device).backward()

    return usual(model, passes=passes)


def ddp_with_a_plateau():
    model = DistributedDataParallel(net())
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, factor=0.5)

    def step():
        optimizer.zero_grad()
        (loss := loss_of(model)).backward()
        optimizer.step()
        Moments.reach("update")
        dist.all_reduce(total := loss.detach())
        plateau.step(total.item())

    return Trainee({"model": model, "optimizer": optimizer, "plateau": plateau}, step)


def gan():
    maker, judge = DistributedDataParallel(Block()), DistributedDataParallel(net())
    for_maker, for_judge = (torch.optim.Adam(each.parameters(), 0.01) for each in (maker, judge))

    def step():
        fake = maker(batch()[0])
        for_judge.zero_grad()
        scores = judge(torch.cat([batch()[0] + 1, fake.detach()])).sigmoid()
        (scores[8:].mean() - scores[:8].mean()).backward()
        for_judge.step()
        Moments.reach("update")
        for_maker.zero_grad()
        (-judge(fake).sigmoid().mean()).backward()
        for_maker.step()

    return Trainee({"maker": maker, "judge": judge, "a": for_maker, "b": for_judge}, step)


def zero():
    model = DistributedDataParallel(net())
    return usual(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.01))


def fsdp():
    return usual(sharded(net(norm=nn.BatchNorm1d), mesh=everyone()))


def fsdp_from_meta_with_mixed_precision_and_accumulation():
    with torch.device("meta"):
        model = net()
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    sharded(model, mesh=everyone(), mp_policy=policy, reshard_after_forward=False)
    model.to_empty(device="cpu")
    for module in model.modules():
        getattr(module, "reset_parameters", lambda: None)()

    def passes():
        model.zero_grad(set_to_none=False)
        model.set_requires_gradient_sync(False)
        model.set_reshard_after_backward(False)
        loss_of(model).backward()
        model.set_requires_gradient_sync(True)
        model.set_reshard_after_backward(True)
        loss_of(model).backward()

    return usual(model, passes=passes)


def with_ballast(model):
    """More than the record of set-up collectives holds."""
    model.ballast = nn.Parameter(torch.rand(2, 4_500_000), requires_grad=False)
    return model


def fsdp_loaded_from_rank_0():
    model = with_ballast(net())
    whole = {name: tensor * 0.5 for name, tensor in model.state_dict().items()}
    sharded(model, mesh=everyone(), reshard_after_forward=True)
    options = StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    set_model_state_dict(model, whole if dist.get_rank() == 0 else {}, options=options)
    return usual(model)


def fsdp_with_a_teacher_that_is_not_protected():
    model, teacher = sharded(net(), mesh=everyone()), sharded(net(), mesh=everyone()).eval()
    model.set_gradient_divide_factor(3.0)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def passes():
        optimizer.zero_grad()
        x, _ = batch()
        with torch.no_grad():
            target = teacher(x)
        (model(x) - target).square().mean().backward()

    return usual(model, optimizer, passes)


def hsdp():
    torch.manual_seed(0)
    return usual(sharded(net(), mesh=mesh_of(replicate=2, shard=2)))


class Normalised(torch.optim.Optimizer):
    """As LAMB does, it takes norms of whole tensors, which needs all their shards."""

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
                norm = mean.lerp_(weight.grad, 0.5).norm().full_tensor()
                Moments.reach("norm")
                weight.sub_(mean, alpha=group["lr"] / (norm.item() + 1e-3))


def hsdp_with_norms_in_the_update():
    model = hsdp().pieces["model"]
    return usual(model, Normalised(model.parameters(), {"lr": 0.01}))


def split(mesh):
    """The first and the last layer stay plain, and so does the first norm."""
    torch.manual_seed(0)
    model = net(hidden=8)
    rows = {"input_layouts": Replicate(), "desired_input_layouts": Shard(0)}
    for number, block in enumerate(model[1:-1]):
        plan = {"up": tp.ColwiseParallel(), "down": tp.RowwiseParallel()}
        if number:
            plan["up"] = tp.ColwiseParallel(input_layouts=Shard(0))
            tp.parallelize_module(block.norm, mesh, tp.SequenceParallel(sequence_dim=0))
            tp.parallelize_module(block.norm, mesh, FirstOfAll(**rows))
        tp.parallelize_module(block, mesh, plan)
    return model


class FirstOfAll(tp.PrepareModuleInput):
    def _apply(self, module, mesh):
        module.register_forward_pre_hook(
            lambda _, inputs: self._prepare_input_fn(inputs, mesh), prepend=True
        )
        return module


def tensor_parallel():
    mesh = mesh_of(tp=dist.get_world_size())
    model = with_ballast(split(mesh))
    model.ballast = nn.Parameter(distribute_tensor(model.ballast, mesh, [Shard(0)]), False)
    # The script does not protect this, and it comes after the end of the record.
    scale = distribute_tensor(torch.full((2, 4_500_000), 0.5), mesh, [Shard(0)]).to_local()

    def passes():
        model.zero_grad(set_to_none=False)
        for _ in range(2):
            (loss_of(model) * scale[0, -1]).backward()

    return usual(model, passes=passes, seed=0)


def fsdp_over_tensor_parallel():
    mesh = mesh_of(dp=2, tp=2)
    model = sharded(split(mesh["tp"]), mesh=mesh["dp"])

    def passes():
        model.zero_grad()
        loss_of(model).backward()

    return usual(model, passes=passes, seed=mesh["dp"].get_local_rank())


def staged(kind, modules, group=None, **shapes):
    """The stages go round the group's ranks."""
    place, size = dist.get_rank(group), dist.get_world_size(group)
    count, cpu = size * len(modules), torch.device("cpu")
    stages = [
        pipelining.PipelineStage(module, place + size * number, count, cpu, group=group, **shapes)
        for number, module in enumerate(modules)
    ]
    state = {"losses": 0}

    def loss(output, target):
        state["losses"] += 1
        return (output - target).square().mean()

    schedule = kind(stages if len(stages) > 1 else stages[0], 2, loss)
    model = nn.ModuleList(modules)

    def run(call):
        (x, y), losses = batch(), []
        inputs = [x] if place == 0 else []
        call(*inputs, **({"target": y, "losses": losses} if place == size - 1 else {}))
        return sum(losses, torch.zeros(()))

    def passes():
        model.zero_grad()
        run(schedule.step)

    trainee = usual(model, passes=passes, evaluate=lambda: run(schedule.eval))
    trainee.pieces["state"] = state
    return trainee, schedule


def stage_module(place):
    """Each rank has another number of parameters."""
    return nn.Sequential(*(Block(nn.BatchNorm1d) for _ in range(2 + place)))


def pipeline():
    """`protect` is not told of the schedule."""
    return staged(pipelining.Schedule1F1B, [stage_module(dist.get_rank())])[0]


def pipeline_interleaved():
    """`protect` is told of the schedule, and not of the modules."""
    modules = [stage_module(dist.get_rank()) for _ in range(2)]
    trainee, schedule = staged(pipelining.ScheduleInterleavedZeroBubble, modules)
    del trainee.pieces["model"]
    trainee.pieces["schedule"] = schedule
    return trainee


def pipeline_over_fsdp():
    """Each stage has a keyword of its own."""
    mesh = mesh_of(pp=2, dp=2)
    place = mesh["pp"].get_local_rank()
    module = sharded(stage_module(place), mesh=mesh["dp"])
    trainee, _ = staged(pipelining.ScheduleGPipe, [module], mesh["pp"].get_group())
    trainee.pieces[f"stage{place}"] = trainee.pieces.pop("model")
    return trainee


def pipeline_over_ddp():
    mesh = mesh_of(pp=2, dp=2)
    place = mesh["pp"].get_local_rank()
    module = DistributedDataParallel(stage_module(place), process_group=mesh["dp"].get_group())
    shapes = {}
    if Moments.is_plain:  # Left to itself, PyTorch cannot infer them through DDP.
        shapes["input_args"] = torch.zeros(4, WIDTH, requires_grad=place > 0)
        shapes["output_args"] = torch.zeros(4, WIDTH, requires_grad=True)
    return staged(pipelining.ScheduleGPipe, [module], mesh["pp"].get_group(), **shapes)[0]
