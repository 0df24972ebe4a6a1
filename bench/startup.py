"""Times a job from its launcher's start until the slowest rank has left the first barrier."""

import sys
import tempfile
from collections.abc import Mapping, Sequence

import contenders
from contenders import MALLOC, OURS, Contender
from launching import BENCH, LIBRARIES, BenchError, Command, Enclosure, build_program, our_program
from peers import Mpi
from rounds import Race, alternate, read_log

ROW = "start to first barrier"


def ours(ranks: int) -> Contender:
    return Contender(OURS, [*contenders.standfast_run(ranks), our_program("start_job")], MALLOC)


def theirs(mpis: Mapping[str, Mpi], ranks: int) -> list[Contender]:
    def program(name: str) -> Command:
        return [build_program("start_mpi.cpp", LIBRARIES / f"start_{name}", mpis[name].flags)]

    # UCX and UCC only add to its start, and its asynchronous start crashes on 64 ranks.
    plain = contenders.open_mpi(mpis["openmpi"], ranks, False, program("openmpi"))[0]
    return [plain, contenders.mpich(mpis["mpich"], ranks, False, program("mpich"))]


def milliseconds(log: str, ranks: int) -> float:
    figures = read_log(log)
    if figures["right"] != [ranks] * ranks:
        raise BenchError(f"the launch was not one job of {ranks} ranks")
    return (max(figures["passed"]) - figures["start"][0]) * 1000


def measure(everyone: Sequence[Contender], ranks: int, rounds: int, enclosure: Enclosure) -> Race:
    def launch(who: Contender, limit: float) -> dict[str, float]:
        with tempfile.NamedTemporaryFile("r") as log:
            noting: Command = [sys.executable, BENCH / "note_start.py", log.name]
            enclosure.run([*noting, *who.command, log.name], who.variables, limit)
            return {ROW: milliseconds(log.read(), ranks)}

    return alternate(everyone, rounds, launch)
