"""Keeps torch.compile out of the backend, as if that were C++."""

import inspect
from typing import TypeVar

from torch._C._dynamo import eval_frame

_Class = TypeVar("_Class", bound=type)


def untraced(cls: _Class) -> _Class:
    """As torch.compiler.disable on each method, but it imports no compiler and adds no call."""
    if not hasattr(eval_frame, "set_code_exec_strategy"):
        return cls  # However old PyTorch is, its import runs this, and must not fail.
    skip = eval_frame._FrameAction.SKIP
    with_its_callees = eval_frame._FrameExecStrategy(skip, skip)
    for member in vars(cls).values():
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function):
            function._torchdynamo_disable = True  # type: ignore[attr-defined]
            eval_frame.set_code_exec_strategy(function.__code__, with_its_callees)
    return cls
