"""How each library is launched, with the settings under which it is fastest."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from launching import STANDFAST, Command, run
from peers import Mpi

OURS = "Standfast"
WITH_UCC = "with UCC"

# Keeps the allocator from handing an MPI's temporary buffers back to the kernel between calls.
MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}

PYTORCH = {"OMP_NUM_THREADS": "1", "STANDFAST_PYTHON": sys.executable, "GLOO_SOCKET_IFNAME": "lo"}

UCX = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any", "osc": "ucx"}
UCC = {**UCX, "coll_ucc_enable": "1", "coll_ucc_priority": "100"}

# Each configuration: the component that it needs, and its parameters.
OPEN_MPI = {
    "Open MPI": ("pml: ob1", {"pml": "ob1", "btl": "vader,self"}),
    "with UCX": ("pml: ucx", UCX),
    WITH_UCC: ("coll: ucc", UCC),
}
OPEN_MPI_TCP = {
    "Open MPI": ("pml: ob1", {"pml": "ob1", "btl": "tcp,self", "btl_tcp_if_include": "lo"}),
}
MPICH_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "UCX_TLS": "tcp,self",  # For a build that has no libfabric.
}


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    """Complete but for the benchmark's flags."""
    variables: dict[str, str]


def standfast(ranks: int, tcp: bool = False, work: Sequence[str] = ("allreduce",)) -> Contender:
    """`work` is a collective of `standfast bench`, with any flags."""
    return Contender(OURS, [STANDFAST, "bench", *work, f"--ranks={ranks}", _transport(tcp)], MALLOC)


def for_collective(
    mpis: Mapping[str, Mpi], ranks: int, tcp: bool, work: Sequence[str]
) -> list[Contender]:
    """Standfast and all its peers, each under `standfast bench`."""

    def through_adapter(family: str) -> Command:
        # With --ranks, a launcher that starts several jobs of one rank each is an error.
        return [STANDFAST, "bench", *work, "--peer", mpis[family].adapter, f"--ranks={ranks}"]

    return [
        standfast(ranks, tcp, work),
        *open_mpi(mpis["openmpi"], ranks, tcp, through_adapter("openmpi")),
        mpich(mpis["mpich"], ranks, tcp, through_adapter("mpich")),
    ]


def standfast_run(ranks: int, tcp: bool | None = None) -> Command:
    """With no `tcp`, the transport is left to it."""
    return [STANDFAST, "run", "-n", str(ranks), *([] if tcp is None else [_transport(tcp)])]


def torchrun(ranks: int, logs: Path) -> Command:
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return [*launcher, *meeting, f"--log-dir={logs}"]


def open_mpi(mpi: Mpi, ranks: int, tcp: bool, program: Command) -> list[Contender]:
    """Those of its configurations that this build has."""
    components = run([mpi.mpiexec.with_name("ompi_info")])
    # Open MPI counts cores where the others count hardware threads, so it may always oversubscribe.
    launcher: Command = [mpi.mpiexec, "--allow-run-as-root", "--oversubscribe"]
    waiting = {"mpi_yield_when_idle": "1" if _crowded(ranks) else "0"}
    contenders = []
    for name, (component, parameters) in (OPEN_MPI_TCP if tcp else OPEN_MPI).items():
        if component in components:
            chosen = {f"OMPI_MCA_{key}": value for key, value in (parameters | waiting).items()}
            contenders.append(_peer(name, mpi, launcher, ranks, chosen, program))
    return contenders


def mpich(mpi: Mpi, ranks: int, tcp: bool, program: Command) -> Contender:
    # Without these, a rank spins out its time slice while the one that it waits for has no core.
    throttle = {
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "1",
    }
    launcher: Command = [mpi.mpiexec, "-launcher", "fork", "-localhost", "127.0.0.1"]
    settings = (throttle if _crowded(ranks) else {}) | (MPICH_TCP if tcp else {})
    return _peer("MPICH", mpi, launcher, ranks, settings, program)


def _peer(
    name: str, mpi: Mpi, launcher: Command, ranks: int, settings: dict[str, str], program: Command
) -> Contender:
    binding = ["--bind-to", "none" if _crowded(ranks) else "core"]
    command = [*launcher, *binding, "-n", str(ranks), *program]
    shared = {"UCX_TLS": "sm,self", "LD_PRELOAD": ":".join(map(str, mpi.preloads))}
    return Contender(name, command, MALLOC | shared | settings)


def _transport(tcp: bool) -> str:
    return f"--transport={'tcp' if tcp else 'shm'}"


def _crowded(ranks: int) -> bool:
    return ranks > len(os.sched_getaffinity(0))
