"""The parallel styles of a script's models, each kept in step with a replacement's."""

import contextlib
from collections.abc import Iterator, Mapping

from torch import nn
from torch.nn.parallel import DistributedDataParallel

from standfast.torch import _ddp, _fsdp, _pipelines


def wrappers_in(*models: object) -> list[DistributedDataParallel]:
    modules = (m for model in models if isinstance(model, nn.Module) for m in model.modules())
    return [each for each in dict.fromkeys(modules) if isinstance(each, DistributedDataParallel)]


def _with_stages_as_modules(pieces: Mapping[str, object]) -> dict[str, object]:
    """A pipeline's schedule or stage stands for those of its modules that no other piece has."""
    models = [piece for piece in pieces.values() if isinstance(piece, nn.Module)]
    given = {module for model in models for module in model.modules()}
    found = dict(pieces)
    for name, piece in pieces.items():
        if (modules := _pipelines.modules_of(piece)) is not None:
            found[name] = nn.ModuleDict({n: m for n, m in modules.items() if m not in given})
            given.update(modules.values())
    return found


class Styles:
    """Pipeline stages and FSDP2 count even if no piece has them, as with a frozen teacher."""

    def __init__(self, pieces: Mapping[str, object]) -> None:
        self._pipelines = _pipelines.Pipelines(list(pieces.values()))
        self.stages = self._pipelines.stages
        self.pieces = pieces = _with_stages_as_modules(pieces)
        self._models = {f"pipeline stage {each.stage_index}": each.submod for each in self.stages}
        self._models |= {name: each for name, each in pieces.items() if isinstance(each, nn.Module)}
        self._check()
        self.wrappers = wrappers_in(*self._models.values())
        self.sharding = _fsdp.Sharding([*self._models.values(), *_fsdp.all_modules()])
        self.sharding.reshard()

    def _check(self) -> None:
        for name, model in self._models.items():
            for module in model.modules():
                _fsdp.check(name, module)
                if isinstance(module, DistributedDataParallel):
                    _ddp.check(name, module)

    @contextlib.contextmanager
    def running(self, undoing: _pipelines.Undoing) -> Iterator[None]:
        self._check()  # A hook may have been added.
        self.forget_step()

        @contextlib.contextmanager
        def inferring() -> Iterator[None]:
            with undoing():
                yield
            for wrapper in wrappers_in(*(stage.submod for stage in self.stages)):
                _ddp.settle(wrapper)  # Or it would reduce the first microbatch's gradients.

        with self._pipelines.running(inferring):
            yield

    def step_began(self) -> None:
        for wrapper in self.wrappers:
            _ddp.check_size(wrapper)

    def forget_step(self) -> None:
        for wrapper in self.wrappers:
            _ddp.settle(wrapper)
        self.sharding.reset()

    def rolled_back(self) -> None:
        """Whatever a replacement does only in its first step, all ranks now do once more."""
        for wrapper in self.wrappers:
            if wrapper.static_graph:
                _ddp.relearn_graph(wrapper)
        self.sharding.reset()
        self._pipelines.renew()
