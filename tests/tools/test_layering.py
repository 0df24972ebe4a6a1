"""The layering check, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools/layering.py"
HEADERS = ("include/standfast/types.hpp", "src/base/ids.hpp", "src/os/file.hpp", "tests/fake.hpp")


def check(root, file, text):
    for name, contents in {**dict.fromkeys(HEADERS, ""), file: f"// Line 1.\n{text}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(contents)
    command = [sys.executable, SCRIPT, root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("src/wire/a.cpp", '#include "base/ids.hpp"'),
        ("src/wire/a.cpp", '#include "standfast/types.hpp"'),
        ("src/wire/a.cpp", "#include <chrono>\n#include <atomic>\n#include <fmt/format.h>"),
        ("src/wire/a.cpp", "// The driver passes steady_clock::now()."),
        ("src/os/a.cpp", '#include "os/file.hpp"\n#include <unistd.h>\n#include <thread>'),
        ("src/rank/a.cpp", "auto now = std::chrono::steady_clock::now();"),
        ("include/standfast/a.hpp", '#include <vector>\n#include "standfast/types.hpp"'),
        ("examples/a.cpp", "#include <standfast/types.hpp>"),
        ("tests/base/a.cpp", '#include "os/file.hpp"'),
    ],
)
def test_allows(tmp_path, file, text):
    result = check(tmp_path, file, text)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("src/base/a.cpp", '#include "os/file.hpp"', "only the layers before it"),
        ("src/base/a.cpp", '#include "../os/file.hpp"', "only the layers before it"),
        ("src/base/a.cpp", "#  include <os/file.hpp>", "only the layers before it"),
        ("src/cli/a.cpp", '#include "fake.hpp"', "only the layers before it"),
        ("src/wire/a.cpp", "#include <unistd.h>", "is pure"),
        ("src/wire/a.hpp", "#include <thread>", "is pure"),
        ("src/store/a.cpp", "#include <asio.hpp>", "is pure"),
        ("src/store/a.cpp", "std::random_device seed;", "deterministic"),
        ("src/engine/a.cpp", "auto now = std::chrono::steady_clock::now();", "deterministic"),
        ("include/standfast/a.hpp", "#include <fmt/format.h>", "only standard and public"),
        ("include/standfast/a.hpp", '#include "base/ids.hpp"', "only standard and public"),
        ("python/binding/a.cpp", '#include "base/ids.hpp"', "only the public API"),
    ],
)
def test_refuses(tmp_path, file, text, reason):
    result = check(tmp_path, file, text)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{file}:2: ")
    assert reason in result.stderr


def test_refuses_a_folder_that_is_no_layer(tmp_path):
    result = check(tmp_path, "src/util/a.cpp", "")
    assert result.returncode == 1
    assert "src/util is not a layer" in result.stderr
