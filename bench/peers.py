"""Installs the peers that Standfast is compared with, and builds the adapter for each MPI."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from launching import LIBRARIES, ROOT, BenchError, build_library, run

CONDA_PACKAGES = {"openmpi": ["openmpi>=5", "ucx", "ucc"], "mpich": ["mpich>=4"]}
SYSTEM_PACKAGES = {"openmpi": ["openmpi-bin", "libopenmpi-dev"], "mpich": ["mpich", "libmpich-dev"]}
TORCHFT = "torchft==0.2.0"
# All that it requires but PyTorch. It cannot be imported without them, nor with 1.46.
TORCHFT_NEEDS = ["opentelemetry-sdk==1.39.*", "opentelemetry-exporter-otlp-proto-http==1.39.*"]
MATPLOTLIB = "matplotlib==3.10.*"  # The last for Python 3.10.


@dataclass(frozen=True)
class Mpi:
    mpiexec: Path
    adapter: Path
    """For `standfast bench --peer`."""
    preloads: list[Path]
    flags: list[str]
    """For compiling and linking a program."""


def install(family: str, from_system: bool) -> Mpi:
    """`family` is "openmpi" or "mpich". It is quick if the MPI is there already."""
    if from_system or shutil.which("micromamba") is None:
        mpiexec, mpicc = _from_system(family)
        preloads = []
    else:
        prefix = _from_conda(family)
        mpiexec, mpicc = prefix / "bin/mpiexec", prefix / "bin/mpicc"
        # Its libraries need newer ones than the system's, which `standfast` would load first.
        runtime = (prefix / "lib/libstdc++.so.6", prefix / "lib/libgcc_s.so.1")
        preloads = [library for library in runtime if library.exists()]
    if family == "mpich":
        preloads.append(build_library("one_session.cpp", LIBRARIES / "one_session.so"))
    flags = _flags_of(mpicc)
    adapter = build_library("mpi_peer.cpp", LIBRARIES / f"{family}.so", flags)
    return Mpi(mpiexec, adapter, preloads, flags)


def find_perftest(open_mpi: Mpi) -> Path | None:
    """conda-forge's UCX comes with Open MPI, and has `ucx_perftest`."""
    found = shutil.which("ucx_perftest", path=open_mpi.mpiexec.parent)
    found = found or shutil.which("ucx_perftest")
    return Path(found) if found else None


def install_torchft() -> Path:
    """Returns a folder for PYTHONPATH. It has no PyTorch, so torchft runs on the project's."""
    return _from_pip("torchft", ["--no-deps", TORCHFT], TORCHFT_NEEDS)


def install_matplotlib() -> Path:
    """Returns a folder for PYTHONPATH."""
    return _from_pip("matplotlib", [MATPLOTLIB])


def _home(peer: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "standfast/peers" / peer


def _install_once(folder: Path, packages: list[str], title: str, fill: Callable[[], None]) -> Path:
    record = folder / "installed"
    if not record.exists() or record.read_text().split() != packages:
        print(f"Installing {title} in {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)  # An install that was cut short.
        fill()
        record.write_text(" ".join(packages))
    return folder


def _from_pip(name: str, *installs: Sequence[str]) -> Path:
    folder = _home(f"{name}-{sys.implementation.cache_tag}")
    packages = [word for words in installs for word in words if not word.startswith("-")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]

    def fill() -> None:
        for words in installs:
            run([*pip, "--only-binary=:all:", f"--target={folder}", *words])

    return _install_once(folder, packages, packages[0], fill)


def _from_conda(family: str) -> Path:
    prefix, packages = _home(family), CONDA_PACKAGES[family]
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]

    def fill() -> None:
        run(["micromamba", "create", *options, "--prefix", prefix, *packages], limit=1800)

    return _install_once(prefix, packages, f"{', '.join(packages)} from conda-forge", fill)


def _from_system(family: str) -> tuple[Path, Path]:
    packages = SYSTEM_PACKAGES[family]
    # It keeps the terminal, where sudo may ask for a password.
    if subprocess.run([ROOT / "tools/install_packages.sh", *packages], check=False).returncode != 0:
        raise BenchError(f"cannot install {' and '.join(packages)}")
    return _find(f"mpiexec.{family}"), _find(f"mpicc.{family}")


def _find(program: str) -> Path:
    found = shutil.which(program)
    if found is None:
        raise BenchError(f"{program} is missing; with micromamba, the peers come from conda-forge")
    return Path(found)


def _flags_of(mpicc: Path) -> list[str]:
    # Only the wrapper's flags are taken: conda-forge's names a compiler that is not installed.
    words = shlex.split(run([mpicc, "-show"]))
    flags = [word for word in words if word.startswith(("-I", "-L", "-l"))]
    paths = [f"-Wl,-rpath,{flag.removeprefix('-L')}" for flag in flags if flag.startswith("-L")]
    only_c = ["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
    return flags + paths + only_c
