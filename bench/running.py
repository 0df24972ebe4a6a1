"""What the parts of one run share."""

import argparse
from dataclasses import asdict
from functools import cached_property

import launching
import peers
from launching import Enclosure
from rounds import Race
from scoreboard import Scoreboard

CONGESTION = "reno"


class Run:
    def __init__(self, args: argparse.Namespace, enclosure: Enclosure, board: Scoreboard) -> None:
        self.args = args
        self.enclosure = enclosure
        self.board = board
        self._mpis: dict[str, peers.Mpi] = {}

    def mpi(self, family: str) -> peers.Mpi:
        if family not in self._mpis:
            self._mpis[family] = peers.install(family, self.args.system_peers)
        return self._mpis[family]

    @property
    def mpis(self) -> dict[str, peers.Mpi]:
        return {family: self.mpi(family) for family in peers.CONDA_PACKAGES}

    @cached_property
    def tcp_network(self) -> tuple[Enclosure, list[str]]:
        """Where every socket has the same congestion control, and a caveat if it is not reno."""
        if enclosure := launching.in_namespace(CONGESTION):
            return enclosure, []
        print(f"A launch cannot have a network of its own with {CONGESTION} here.")
        print("All contenders get the machine's congestion control.")
        return self.enclosure, [f"TCP ran with the machine's congestion control, not {CONGESTION}"]

    def rounds(self, usual: int) -> int:
        return self.args.rounds or usual

    def keep(self, title: str, race: Race) -> Race:
        """Saves its launches with the run's figures."""
        self.board.launches.setdefault(title, []).extend(map(asdict, race.launches))
        return race
