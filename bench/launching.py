"""Runs the programs of a comparison, with no network but loopback."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
STANDFAST = ROOT / "build/bin/standfast"
LIBRARIES = ROOT / "build/bench"
WITH_STANDFAST = [f"-L{ROOT}/build/lib", f"-Wl,-rpath,{ROOT}/build/lib", "-lstandfast", "-pthread"]
"""The flags that link a program with the library."""
LIMIT_SECONDS = 300.0

Command = Sequence[str | Path]


class BenchError(Exception):
    """Ends the comparison. The message is all that the user sees."""


class TooSlow(BenchError):
    """A command was ended at its time limit."""


def run(
    command: Command, variables: Mapping[str, str] | None = None, limit: float = LIMIT_SECONDS
) -> str:
    """Returns the output of a command that succeeds, and raises BenchError for any other."""
    words = [str(word) for word in command]
    try:
        process = subprocess.Popen(
            words,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}") from None
    try:
        output, errors = process.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        raise TooSlow(f"`{shlex.join(words)}` did not end in {limit:.0f} s") from None
    finally:
        _end(process)
    if process.returncode != 0:
        tail = "\n".join((errors or output).splitlines()[-20:])
        raise BenchError(f"`{shlex.join(words)}` ended with status {process.returncode}:\n{tail}")
    return output


def _end(process: subprocess.Popen[str]) -> None:
    """SIGTERM comes first, since a launcher that is killed cannot end its ranks."""
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def build_program(source: str, program: Path, flags: Sequence[str]) -> Path:
    """Compiles a file of this folder."""
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = [*shlex.split(os.environ.get("CXX") or "g++"), "-std=c++20", "-O2", "-fPIC"]
    run([*compiler, f"-I{ROOT / 'include'}", BENCH / source, "-o", program, *flags])
    return program


def our_program(name: str) -> Path:
    """It is compiled only if it is stale, since that takes longer than a launch."""
    program = LIBRARIES / name
    sources = [BENCH / f"{name}.cpp", *BENCH.glob("*.hpp"), *(ROOT / "include/standfast").iterdir()]
    if program.exists() and all(x.stat().st_mtime < program.stat().st_mtime for x in sources):
        return program
    return build_program(f"{name}.cpp", program, WITH_STANDFAST)


def build_library(source: str, library: Path, flags: Sequence[str] = ()) -> Path:
    return build_program(source, library, ["-shared", *flags])


@dataclass(frozen=True)
class Enclosure:
    """What keeps a launch on loopback. Standfast's launches go through it like the peers'."""

    description: str
    prefix: Command = field(default_factory=list)
    preload: str = ""

    def run(
        self, command: Command, variables: Mapping[str, str], limit: float = LIMIT_SECONDS
    ) -> str:
        preloads = (os.environ.get("LD_PRELOAD"), variables.get("LD_PRELOAD"), self.preload)
        preload = ":".join(filter(None, preloads))
        return run([*self.prefix, *command], {**variables, "LD_PRELOAD": preload}, limit)


def in_namespace(congestion: str = "") -> Enclosure | None:
    """None where the system does not permit it, or that TCP congestion control in it."""
    if shutil.which("unshare") is None:
        return None
    inside: Command = [sys.executable, "-S", BENCH / "raise_loopback.py", congestion]
    for as_root in ([], ["--map-root-user"]):
        prefix: Command = ["unshare", *as_root, "--net", *inside]
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            return Enclosure("a namespace that has only loopback", prefix)
    return None


def by_preloading(folder: Path) -> Enclosure:
    library = build_library("loopback_only.cpp", folder / "loopback_only.so")
    return Enclosure("bind and connect are held to loopback", preload=str(library))
