"""Keeps FSDP2 in a state that a replacement is in too: idle, with every parameter sharded."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from torch import nn

from standfast._checks import derives_from
from standfast._errors import InvalidArgument
from standfast.torch._living import living

# What `set_requires_gradient_sync` and its like change.
_GROUP_SWITCHES = ("reduce_grads", "all_reduce_grads", "reshard_after_backward")
_ROOT_SWITCHES = ("is_last_backward", "manual_backward_finalization")


def _is_sharded(module: nn.Module) -> bool:
    fsdp = sys.modules.get("torch.distributed.fsdp")
    return fsdp is not None and isinstance(module, fsdp.FSDPModule)


def all_modules() -> list[nn.Module]:
    """Of this process, that `fully_shard` was applied to."""
    return living(getattr(sys.modules.get("torch.distributed.fsdp"), "FSDPModule", None))


def check(name: str, module: nn.Module) -> None:
    if derives_from(type(module), "FullyShardedDataParallel"):
        raise InvalidArgument(
            f"cannot protect {name}: FullyShardedDataParallel cannot be repaired. "
            "Use fully_shard, which is FSDP2"
        )


def _groups_of(state: Any) -> list[Any]:
    if hasattr(state, "_fsdp_param_groups"):
        return list(state._fsdp_param_groups)
    return [state._fsdp_param_group] if state._fsdp_param_group else []


def _make_idle(root: Any) -> None:
    if hasattr(root, "_reset_iter_state"):
        root._reset_iter_state()
        return
    context, traffic = root._state_ctx, root._comm_ctx
    context.iter_forward_root, context.post_backward_final_callback_queued = None, False
    traffic.all_gather_state = traffic.reduce_scatter_state = None
    traffic.post_forward_order.clear()
    for state in context.all_states:
        state._modules_to_run_forward.clear()
        for each in (state, *_groups_of(state)):
            each._training_state = type(each._training_state).IDLE
        for group in _groups_of(state):
            group._post_forward_indices.clear()
            group._partial_reduce_output = None


def _outermost(module: Any) -> Iterator[Any]:
    if _is_sharded(module):
        yield module._get_fsdp_state()
    else:
        for child in module.children():
            yield from _outermost(child)


class Sharding:
    """All that `fully_shard` was applied to in some models. Its state is the switches."""

    def __init__(self, models: Iterable[nn.Module]) -> None:
        models = list(models)
        modules: list[Any] = [m for model in models for m in model.modules() if _is_sharded(m)]
        self._states = list(dict.fromkeys(module._get_fsdp_state() for module in modules))
        self._groups = [group for state in self._states for group in _groups_of(state)]
        self._roots = [state for model in models for state in _outermost(model)]

    def __bool__(self) -> bool:
        return bool(self._states)

    def _switches(self) -> list[tuple[object, str]]:
        # An inner module shares its root's context, but only from the first forward pass on.
        contexts = [root._state_ctx for root in self._roots]
        return [(group, name) for group in self._groups for name in _GROUP_SWITCHES] + [
            (each, name) for each in contexts for name in _ROOT_SWITCHES if hasattr(each, name)
        ]

    def state_dict(self) -> bytes:
        return bytes(bool(getattr(owner, name)) for owner, name in self._switches())

    def load_state_dict(self, saved: bytes) -> None:
        for (owner, name), value in zip(self._switches(), saved, strict=True):
            setattr(owner, name, bool(value))

    def reshard(self) -> None:
        """After a forward pass alone some parameters stay whole, and are not gathered next time."""
        for group in self._groups:
            group._all_gather_result = None  # Waiting for one that has failed would raise.
            group._to_sharded()

    def reset(self) -> None:
        """Forgets a pass that was cut short, and earlier ones' order, which guides prefetching.

        The shards' gradients stay.
        """
        self.reshard()
        parameters = [each for group in self._groups for each in group.fsdp_params]
        gradients = [each.sharded_param.grad for each in parameters]
        for state in self._states:
            if state._is_root:
                _make_idle(state)
        for each, gradient in zip(parameters, gradients, strict=True):
            each.sharded_param.grad = gradient
            # Not every version drops what has been accumulated and not yet reduced.
            if (whole := getattr(each, "_unsharded_param", None)) is not None:
                whole.grad = None
            if "unsharded_accumulated_grad" in vars(each):
                each.unsharded_accumulated_grad = None
