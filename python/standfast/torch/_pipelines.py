"""Makes a pipeline after a repair as new on every rank as it is on the replacement.

A new schedule's first step has traffic of its own: a vote, and the shapes that stages pass on.
"""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from torch import nn

from standfast._errors import InvalidArgument
from standfast.torch._living import living

Undoing = Callable[[], contextlib.AbstractContextManager[None]]


def _base(module: str, name: str) -> Any:
    """None unless the script has imported pipelining."""
    return getattr(sys.modules.get(f"torch.distributed.pipelining.{module}"), name, None)


def _stage_base() -> Any:
    return _base("stage", "_PipelineStageBase")


def _schedule_base() -> Any:
    return _base("schedules", "_PipelineSchedule")


def _stages_of(schedule: Any) -> list[Any]:
    return list(schedule._stages) if hasattr(schedule, "_stages") else [schedule._stage]


def modules_of(piece: object) -> dict[str, nn.Module] | None:
    """Of a schedule or a stage, by the stages' numbers. None for anything else."""
    if _stage_base() is not None and isinstance(piece, _stage_base()):
        stages = [piece]
    elif _schedule_base() is not None and isinstance(piece, _schedule_base()):
        stages = _stages_of(piece)
    else:
        return None
    return {str(stage.stage_index): stage.submod for stage in stages}


def _has_inferred(schedule: Any, direction: str) -> bool:
    owner = "_stages" if hasattr(schedule, "_stages") else "_stage"
    return bool(getattr(schedule, f"{owner}_{direction}_initialized"))


def _check(stages: Sequence[Any], known: Sequence[Any], schedules: Sequence[Any]) -> None:
    scheduled = {id(stage) for schedule in schedules for stage in _stages_of(schedule)}
    for stage in stages:
        if stage not in known:
            problem = "it was made after protect() was called"
        elif id(stage) not in scheduled:
            problem = "it has no schedule. Make that before the loop"
        elif getattr(stage, "p2p_per_edge", False):
            problem = "pipeline_per_edge_p2p makes groups in the loop, which no repair brings back"
        elif stage.args_recv_info:
            problem = (
                "it has run before the loop, and a replacement could not repeat its messages. "
                "Evaluate in a function given to job.after()"
            )
        else:
            continue
        raise InvalidArgument(f"cannot protect pipeline stage {stage.stage_index}: {problem}")


class _AsItWas:
    """An object's attributes, and what the containers among them held."""

    def __init__(self, owner: object) -> None:
        self._owner = owner
        self._values = dict(vars(owner))
        containers = [each for each in self._values.values() if isinstance(each, dict | list | set)]
        self._contents: list[Any] = [(each, copy.copy(each)) for each in containers]

    def restore(self) -> None:
        vars(self._owner).clear()
        vars(self._owner).update(self._values)
        for container, contents in self._contents:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)


class Pipelines:
    """All of this process's, whether or not they are among the `pieces`."""

    def __init__(self, pieces: Collection[object]) -> None:
        self._pieces = pieces
        self.stages = self._find()[0]
        self._new: list[_AsItWas] = []

    def _find(self) -> tuple[list[Any], list[Any]]:
        schedules = living(_schedule_base(), self._pieces)
        scheduled = [stage for schedule in schedules for stage in _stages_of(schedule)]
        stages = living(_stage_base(), [*self._pieces, *scheduled])
        return sorted(stages, key=lambda stage: stage.stage_index), schedules

    @contextlib.contextmanager
    def running(self, undoing: Undoing) -> Iterator[None]:
        """To infer shapes, a stage runs its module once more. `undoing` leaves no trace of that."""
        stages, schedules = self._find()
        _check(stages, self.stages, schedules)
        with contextlib.ExitStack() as stack:
            for schedule in schedules:
                name = "_initialize_stages" if hasattr(schedule, "_stages") else "_initialize_stage"
                infer = functools.partial(_infer, schedule, getattr(schedule, name), undoing)
                setattr(schedule, name, infer)
                stack.callback(delattr, schedule, name)
            self._new = [_AsItWas(each) for each in (*self.stages, *schedules)]
            yield

    def renew(self) -> None:
        for each in self._new:
            each.restore()


def _infer(
    schedule: Any, initialize: Callable[..., None], undoing: Undoing, *args: Any, **kwargs: Any
) -> None:
    done = _has_inferred(schedule, "forward") and (
        _has_inferred(schedule, "backward") == schedule._has_backward
    )
    with contextlib.nullcontext() if done else undoing():
        initialize(*args, **kwargs)
