"""Runs clang-tidy on the C++ files that have not yet passed it as they are now.

A pass is remembered under a hash of all that decides it, with no absolute path of the checkout in
it, so that every clone shares the record.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from includes import closure_of, cpp_files

TIDY = "clang-tidy-19"


@dataclass(frozen=True)
class Unit:
    file: Path
    flags: list[str]
    record: Path
    """Exists if the file has passed."""


def read_flags(root: Path) -> dict[Path, list[str]]:
    """The flags that the build gives each source."""
    flags = {}
    for entry in json.loads((root / "build/compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file.is_relative_to(root):
            words = shlex.split(entry["command"])
            flags[file.relative_to(root)] = words[1 : words.index("-o")]
    return flags


def flags_for(file: Path, known: dict[Path, list[str]]) -> list[str]:
    """A file that the build does not compile borrows the flags of the nearest one that it does."""
    if file not in known:
        folders = (*file.parents[:-1], Path("src"))
        nearest = next(other for f in folders for other in known if other.is_relative_to(f))
        flags = ["-xc++", *known[nearest], "-Wno-pragma-once-outside-header"]
    else:
        flags = known[file]
    if file.is_relative_to("bench"):
        mpi = subprocess.check_output(["pkg-config", "--cflags-only-I", "mpich"], text=True)
        flags = [*flags, *(f"-isystem{flag.removeprefix('-I')}" for flag in shlex.split(mpi))]
    # Clang 19 reports a deprecated call inside g++ 12's own std::stable_sort.
    return [*flags, "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]


def plan(root: Path, chosen: list[Path]) -> list[Unit]:
    """The runs that cover `chosen`. A header is linted as part of the sources that include it."""
    closures = {file: closure_of(root, file) for file in chosen}
    covered = {h for file in chosen if file.suffix == ".cpp" for h in closures[file] - {file}}
    known = read_flags(root)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "standfast/tidy"
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]

    units = []
    for file in chosen:
        if file in covered:
            continue
        flags = flags_for(file, known)
        configs = [p / ".clang-tidy" for p in file.parents if (root / p / ".clang-tidy").exists()]
        contents = {str(p): (root / p).read_text() for p in sorted([*closures[file], *configs])}
        facts = [version, str(file), [flag.replace(str(root), "") for flag in flags], contents]
        units.append(Unit(file, flags, cache / hashlib.sha256(repr(facts).encode()).hexdigest()))
    return units


def lint(root: Path, unit: Unit) -> bool:
    start = time.monotonic()
    command = [TIDY, "--quiet", str(root / unit.file), "--", *unit.flags]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    passed = result.returncode == 0
    if passed:
        unit.record.parent.mkdir(parents=True, exist_ok=True)
        unit.record.touch()
    findings = "" if passed else result.stdout or result.stderr
    print(f"{unit.file} ({time.monotonic() - start:.1f} s)\n{findings}", end="", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: all C++ files")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    root = arguments.root.resolve()
    if not (root / "build/compile_commands.json").exists():
        parser.error("build/compile_commands.json is missing: run `make configure`")
    for file in arguments.files:
        if not (file.is_file() and file.resolve().is_relative_to(root)):
            parser.error(f"{file} is not a file of this project")
    chosen = [file.resolve().relative_to(root) for file in arguments.files] or cpp_files(root)

    units = plan(root, chosen)
    due = [unit for unit in units if not unit.record.exists()]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failed = list(pool.map(lambda unit: lint(root, unit), due)).count(False)
    print(f"{TIDY}: {len(due)} linted, {failed} failed, {len(units) - len(due)} unchanged")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
