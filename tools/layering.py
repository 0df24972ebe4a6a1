"""Checks that includes follow the layering. Usage: layering.py [ROOT]."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from includes import Include, cpp_files, includes_of

# The folders of src/. Each may use those before it, and the public headers.
PURE = ("base", "kernels", "wire", "schedule", "membership", "store", "recovery", "insight")
LAYERS = (*PURE, "os", "transport", "channel", "engine", "state", "launch", "rank", "agent", "cli")

# They are handed the time and their links, so that the simulator can run them.
DRIVEN = ("channel", "engine")

# Users of the library, who see only its public headers and their own.
CLIENTS = ("python/binding", "examples", "bench", "tests/jobs", "tests/install")

_STANDARD = re.compile(r"[a-z_]+")
_IMPURE_STANDARD = re.compile(
    r"cstdio|iostream|fstream|syncstream|print|filesystem|ctime|csignal|thread|stop_token|future"
    r"|mutex|shared_mutex|condition_variable|semaphore|latch|barrier|execution"
)
_PURE_LIBRARIES = re.compile(
    r"fmt/(core|format|ranges|chrono)\.h|tl/expected\.hpp|msgpack(\.hpp|/.*)|hwy/.*|xxh.*\.h"
    r"|nlohmann/json(_fwd)?\.hpp|[a-z]*intrin\.h|cpuid\.h"
)
# <chrono> and <random> are allowed for their durations and seeded engines, but not for these.
_IMPURE_NAME = re.compile(r"\b(\w+_clock::now|Clock::now|random_device|getenv)\b")


def violations(root: Path) -> Iterator[str]:
    """One line, `file:line: reason`, for each breach of the layering under `root`."""
    for file in cpp_files(root):
        layer = _layer_of(file)
        if layer is not None and layer not in LAYERS:
            yield f"{file}:1: src/{layer} is not a layer; add it to LAYERS in tools/layering.py"
            continue
        for include in includes_of(root, file):
            if reason := _objection(file, include):
                yield f"{file}:{include.line}: includes {include.name}, but {reason}"
        if layer in PURE + DRIVEN:
            for number, line in enumerate((root / file).read_text().splitlines(), start=1):
                if match := _IMPURE_NAME.search(line.partition("//")[0]):
                    yield f"{file}:{number}: uses {match[1]}, but {layer}/ must be deterministic"


def _layer_of(file: Path) -> str | None:
    return file.parts[1] if file.parts[0] == "src" else None


def _objection(file: Path, include: Include) -> str | None:
    target = include.target
    if target and target.is_relative_to("include"):
        return None
    if file.is_relative_to("include"):
        if target or not _STANDARD.fullmatch(include.name):
            return "public headers may include only standard and public headers"
    elif layer := _layer_of(file):
        if target:
            if _layer_of(target) not in LAYERS[: LAYERS.index(layer) + 1]:
                return f"{layer}/ may use only the layers before it"
        elif layer in PURE and not _is_pure(include.name):
            return f"{layer}/ is pure: it has no I/O, clock or thread"
    elif target and _layer_of(target) and any(map(file.is_relative_to, CLIENTS)):
        return "it may use only the public API"
    return None


def _is_pure(header: str) -> bool:
    if _STANDARD.fullmatch(header):
        return not _IMPURE_STANDARD.fullmatch(header)
    return bool(_PURE_LIBRARIES.fullmatch(header))


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    found = list(violations(root))
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
