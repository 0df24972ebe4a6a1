"""What the cases share."""

import functools

import pytest
import torch
import torch.distributed as dist

RANK, SIZE = dist.get_rank(), dist.get_world_size()
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
#: The first default group's, which outlives that group.
STORE = dist.distributed_c10d._get_default_store()


@functools.cache
def gloo():
    """A group of all ranks."""
    group = dist.new_group(backend="gloo")
    assert type(group) is dist.ProcessGroup, "it is not plain Gloo"
    return group


def needs(version):
    if torch.__version__ < version:
        pytest.skip(f"needs PyTorch {version}")


def sample(*shape, dtype=torch.float32, seed=0):
    """Differs from rank to rank. Floats are between 1 and 2, so that no sum cancels."""
    generator = torch.Generator().manual_seed(1000 * seed + RANK)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        return (1 + torch.rand(shape, generator=generator, dtype=wide)).to(dtype)
    return torch.randint(2 if dtype is torch.bool else 6, shape, generator=generator).to(dtype)


def same_as_gloo(function):
    """`function(group)` returns tensors, in any containers."""
    torch.testing.assert_close(function(dist.group.WORLD), function(gloo()))
