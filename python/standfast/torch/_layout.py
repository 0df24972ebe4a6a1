"""Works out, from this rank's part of the models, which ranks hold the same state as it does.

Taking equal state for different only costs memory, and the reverse corrupts it. So a piece's peers
are those that have all of it in common, and what nothing is known to keep equal has none.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer
from torch.utils._pytree import tree_leaves

from standfast._holders import Peers
from standfast.torch import _dtensors
from standfast.torch._optimizers import is_zero, parameters_of


def weights_of(piece: object) -> list[torch.Tensor]:
    if isinstance(piece, nn.Module):
        return list(piece.parameters())
    return [piece] if isinstance(piece, torch.Tensor) else []


def _common(sets: Iterable[Peers]) -> Peers | None:
    distinct = set(sets)
    return frozenset.intersection(*distinct) if distinct else None


class Layout:
    """`pieces` lacks those that have a declaration of their own, and `limit` is for the others.

    If `limit` is `vouched` for, the script keeps equal on those ranks whatever no wrapper does.
    """

    def __init__(
        self,
        pieces: Mapping[str, object],
        wrappers: Sequence[DistributedDataParallel],
        stages: Sequence[Any],
        rank: int,
        limit: Peers,
        vouched: bool,
    ) -> None:
        self._pieces = pieces
        self._rank = rank
        self._alone = frozenset({rank})
        self._vouched = vouched
        self._peers: dict[int, Peers] = {}  # By weight, where the parallel style tells.
        self._teams = {limit}  # Of each model, the ranks that train it together.
        #: A mesh of the models', if they have DTensors.
        self.mesh: Any = None
        for wrapper in wrappers:
            group = frozenset(dist.get_process_group_ranks(wrapper.process_group))
            self._teams.add(group)
            self._peers.update({id(weight): group for weight in wrapper._module_parameters})
        for piece in pieces.values():
            self._study(weights_of(piece), is_stage=False)
        for stage in stages:
            self._study(weights_of(stage.submod), is_stage=True)
        self._limit = limit
        #: Whether any wrapper, DTensor or stage was found.
        self.is_parallel = bool(wrappers or stages) or self.mesh is not None
        #: The peers of what follows the models, such as a scheduler or an average of the weights.
        self.main = frozenset.intersection(*self._teams)

    def _study(self, weights: Sequence[Any], is_stage: bool) -> None:
        distributed = [weight for weight in weights if _dtensors.is_dtensor(weight)]
        for weight in distributed:
            self.mesh = weight.device_mesh
            self._peers[id(weight)] = _dtensors.peers_of(weight, self._rank)
            self._teams.add(_dtensors.mesh_of(weight, self._rank))
        if self._vouched or not (distributed or is_stage):
            return
        if not self._told(weights):
            self._teams.add(self._alone)
        for weight in weights:
            if weight.requires_grad:  # Equal, if at all, only while the ranks' inputs are.
                self._peers.setdefault(id(weight), self._alone)

    def explains(self, weight: torch.Tensor) -> bool:
        """Whether it is trained in a parallel style, and so not by each rank alone."""
        return id(weight) in self._peers

    def peers(self, owners: Mapping[int, str]) -> dict[str, Peers]:
        """Of each piece. `owners` names, by weight, the piece that has it."""
        found = {name: self._of_piece(piece) for name, piece in self._pieces.items()}
        for name, piece in self._pieces.items():
            if isinstance(piece, Optimizer):
                names = {owners.get(id(each), "") for each in parameters_of(piece)}
                known = [found[each] for each in names if each in found]
                found[name] = _common([*known, *self._told(parameters_of(piece))]) or self.main
                if is_zero(piece):
                    found[name] = self._alone
        return {name: peers & self._limit for name, peers in found.items()}

    def _told(self, weights: Collection[torch.Tensor]) -> list[Peers]:
        return [self._peers[id(weight)] for weight in weights if id(weight) in self._peers]

    def _of_piece(self, piece: Any) -> Peers:
        if isinstance(piece, nn.Module | torch.Tensor | Optimizer):
            return _common(self._told(weights_of(piece))) or self.main
        if self.mesh is None or isinstance(piece, type) or not hasattr(piece, "state_dict"):
            return self.main
        inside = filter(_dtensors.is_dtensor, tree_leaves(piece.state_dict()))
        return self.main.intersection(*(_dtensors.peers_of(each, self._rank) for each in inside))
