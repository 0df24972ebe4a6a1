"""Finds the project's C++ files and reads their #include lines."""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDERS = ("include", "src", "python/binding", "tests", "examples", "bench", "fuzz")
SEARCH_PATH = ("src", "include", "tests")

_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    target: Path | None
    """The project's file of that name, relative to the root. None for any other header."""


def cpp_files(root: Path) -> list[Path]:
    """All sources and headers, relative to `root`."""
    found = (path for folder in FOLDERS for path in (root / folder).rglob("*.[ch]pp"))
    return sorted(path.relative_to(root) for path in found)


def includes_of(root: Path, file: Path) -> list[Include]:
    """The includes of `file`, on every branch of its conditionals."""
    lines = (root / file).read_text().splitlines()
    return [
        Include(number, match[1], _resolve(root, file, match[1]))
        for number, line in enumerate(lines, start=1)
        if (match := _INCLUDE.match(line))
    ]


def closure_of(root: Path, file: Path) -> set[Path]:
    """`file` and every file of the project that it includes, at any depth."""
    seen = {file}
    waiting = [file]
    while waiting:
        for include in includes_of(root, waiting.pop()):
            if include.target and include.target not in seen:
                seen.add(include.target)
                waiting.append(include.target)
    return seen


def _resolve(root: Path, file: Path, name: str) -> Path | None:
    for folder in (file.parent, *SEARCH_PATH):
        candidate = (root / folder / name).resolve()
        if candidate.is_file() and candidate.is_relative_to(root.resolve()):
            return candidate.relative_to(root.resolve())
    return None
