"""What PyTorch builds on a process group."""

import shutil
import tempfile

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from backend.common import NEXT, PREVIOUS, RANK, SIZE, gloo, same_as_gloo, sample
from python_jobs import raised
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 8, sparse=True)
        self.layers = nn.Sequential(nn.Linear(8, 300), nn.BatchNorm1d(300), nn.Linear(300, 30))
        self.rare = nn.Linear(30, 30)

    def forward(self, tokens, rare):
        x = self.layers(self.table(tokens))
        return (self.rare(x) if rare else x).square().mean()


def trained(group, hook=None, sparse=True, **options):
    torch.manual_seed(RANK)
    net = Net().double()
    net.table.sparse = sparse
    model = DistributedDataParallel(net, process_group=group, bucket_cap_mb=0.01, **options)
    if hook:
        model.register_comm_hook(group, hook)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(4):
        optimizer.zero_grad()
        rare = not options.get("find_unused_parameters") or step == RANK
        with model.no_sync():
            model(torch.randint(10, (4,)), rare).backward()
        model(torch.randint(10, (4,)), rare).backward()
        optimizer.step()
    return model.state_dict()


def case_ddp_matches_gloo():
    same_as_gloo(trained)
    same_as_gloo(lambda group: trained(group, find_unused_parameters=True))
    hook = default_hooks.allreduce_hook
    same_as_gloo(lambda group: trained(group, hook, False, gradient_as_bucket_view=True))


def case_ddp_with_uneven_inputs():
    def joined(group):
        torch.manual_seed(0)
        model = DistributedDataParallel(nn.Linear(3, 2), process_group=group)
        with model.join():
            for step in range(RANK + 1):
                model(sample(3, seed=step)).sum().backward()
        return model.module.weight.grad if RANK == 2 else model.module.weight

    same_as_gloo(joined)


def without_side_effects(x, group):
    results = [
        functional.all_reduce(x * 2, "sum", group),
        functional.all_gather_tensor(x, 1, group),
        functional.reduce_scatter_tensor(x, "sum", 0, group),
        functional.all_to_all_single(x, None, None, group),
        functional.broadcast(x, 1, group),
        *functional.all_reduce_coalesced([x, x[0]], "max", group),
        *functional.all_gather_into_tensor_coalesced([x, x[0]], group),
    ]
    return [result + 1 for result in results]


def case_functional_collectives():
    same_as_gloo(lambda group: without_side_effects(sample(SIZE, 4), group))
    world = dist.group.WORLD
    moved = functional.permute_tensor(torch.tensor([RANK]), [1, 2, 0], world)
    assert moved.tolist() == [PREVIOUS]


def case_a_functional_result_is_a_tensor_to_any_call():
    def pending():
        return functional.all_reduce(torch.ones(2), "sum", dist.group.WORLD)

    dist.all_reduce(x := pending())
    dist.all_gather(parts := [pending() for _ in range(SIZE)], pending()[:] * RANK)
    dist.reduce_scatter(y := pending(), [pending() for _ in range(SIZE)])
    assert x.tolist() == y.tolist() == [9, 9] and [part[0] for part in parts] == [0, 3, 6]
    sent = dist.isend(pending(), NEXT)
    dist.recv(x, PREVIOUS)
    assert sent.wait() and x.tolist() == [3, 3]


def case_collectives_that_have_gradients():
    from torch.distributed.nn.functional import all_gather, all_reduce

    def gradient(group):
        x = sample(4).requires_grad_()
        (sum(all_gather(x, group)) * all_reduce(x, group=group)).sum().backward()
        return x.grad

    same_as_gloo(gradient)


def compiled_matches_eager(compiler):
    def function(x):
        doubled = x * 2
        dist.all_reduce(doubled)
        return without_side_effects(doubled, dist.group.WORLD)

    compiled = torch.compile(function, backend=compiler, fullgraph=True)
    for seed in range(2):
        x = sample(SIZE, 4, seed=seed)
        torch.testing.assert_close(compiled(x), function(x))

    def with_graph_breaks(x):
        work = dist.all_reduce(doubled := x * 2, async_op=True)
        dist.barrier()
        dist.broadcast(ones := x * dist.get_rank(), 1, async_op=True).wait()
        work.wait()
        return doubled + ones

    assert torch.compile(with_graph_breaks, backend=compiler)(torch.ones(1)).item() == 7

    def gradients(group, wrap):
        torch.manual_seed(0)
        layers = nn.Sequential(
            nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)
        ).double()
        model = wrap(DistributedDataParallel(layers, process_group=group))
        for seed in range(2):
            model(sample(8, 4, seed=seed).double()).sum().backward()
        return [parameter.grad for parameter in layers.parameters()]

    ours = gradients(None, lambda model: torch.compile(model, backend=compiler))
    torch.testing.assert_close(ours, gradients(gloo(), lambda model: model))


def case_compiling():
    compiled_matches_eager("aot_eager")


def long_compiling_with_inductor():
    compiled_matches_eager("inductor")


def case_meshes_and_distributed_tensors():
    mesh = init_device_mesh("cpu", (1, SIZE), mesh_dim_names=("copies", "shards"))
    assert mesh.get_group("shards").name() == "standfast" and mesh["copies"].size() == 1
    whole = torch.arange(35.0).view(7, 5)
    rows = distribute_tensor(whole * (RANK == 0), mesh, [Replicate(), Shard(0)])
    columns = rows.redistribute(placements=[Replicate(), Shard(1)])
    assert torch.equal(columns.to_local(), whole.chunk(SIZE, 1)[RANK])
    assert torch.equal((columns @ columns.T).full_tensor(), whole @ whole.T)
    summands = DTensor.from_local(whole, mesh["shards"], [Partial()])
    assert torch.equal(summands.redistribute(placements=[Shard(0)]).full_tensor(), SIZE * whole)
    assert "to_local()" in str(raised(dist.all_reduce, rows))
    pair = DeviceMesh("cpu", [0, 2])
    assert RANK == 1 or functional.all_reduce(torch.tensor([RANK]), "sum", pair).item() == 2


def case_distributed_checkpoints():
    folders = [tempfile.mkdtemp() if RANK == 0 else None]
    dist.broadcast_object_list(folders)
    mesh, whole = init_device_mesh("cpu", (SIZE,)), torch.arange(35.0).view(7, 5)

    def state(factor, axis):
        return {"weight": distribute_tensor(whole * factor, mesh, [Shard(axis)]), "step": factor}

    checkpoint.save(state(1, 0), checkpoint_id=f"{folders[0]}/1")
    saving = checkpoint.async_save(
        state(2, 0), checkpoint_id=f"{folders[0]}/2", process_group=dist.new_group()
    )
    dist.all_reduce(torch.ones(1))
    saving.result()
    checkpoint.async_save(state(3, 0), checkpoint_id=f"{folders[0]}/3").result()
    for factor in (1, 2, 3):
        checkpoint.load(loaded := state(0, 1), checkpoint_id=f"{folders[0]}/{factor}")
        assert loaded["step"] == factor
        assert torch.equal(loaded["weight"].full_tensor(), whole * factor)
    if RANK == 0:
        shutil.rmtree(folders[0])
