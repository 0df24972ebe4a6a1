"""The clang-tidy driver lints again exactly when the verdict could differ."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADER = "#pragma once\n#ifdef LOUD\nint Shout();\n#endif\nint answer();\n"


def configure(root, flags=""):
    source = root / "src/base/a.cpp"
    command = f"c++ -std=c++20 -I{root}/src {flags} -o a.o -c {source}"
    entry = {"directory": str(root / "build"), "file": str(source), "command": command}
    (root / "build/compile_commands.json").write_text(json.dumps([entry]))


def tidy(root):
    command = [sys.executable, ROOT / "tools/tidy.py", "--root", root]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == (" 0 failed" in result.stdout), result.stderr
    return result.stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project that has passed once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    root = tmp_path / "project"
    (root / "src/base").mkdir(parents=True)
    (root / "build").mkdir()
    shutil.copy(ROOT / ".clang-tidy", root)
    (root / "src/base/a.cpp").write_text('#include "base/a.hpp"\nint answer() { return 1; }\n')
    (root / "src/base/a.hpp").write_text('#pragma once\n#include "base/b.hpp"\n')
    (root / "src/base/b.hpp").write_text(HEADER)
    configure(root)
    assert "1 linted, 0 failed" in tidy(root)
    return root


def test_a_clone_elsewhere_is_not_linted_again(project, tmp_path):
    clone = shutil.copytree(project, tmp_path / "clone")
    configure(clone)
    assert "0 linted, 0 failed, 1 unchanged" in tidy(clone)


def test_a_finding_in_an_indirect_header_fails_every_time(project):
    (project / "src/base/b.hpp").write_text(HEADER + "int BadName();\n")
    assert "BadName" in tidy(project)
    assert "1 linted, 1 failed" in tidy(project)


def test_new_flags_are_noticed(project):
    configure(project, "-DLOUD")
    assert "Shout" in tidy(project)


def test_a_new_configuration_is_noticed(project):
    config = project / ".clang-tidy"
    config.write_text(config.read_text().replace("lower_case", "UPPER_CASE"))
    assert "function 'answer'" in tidy(project)


def test_a_header_that_nothing_includes_is_linted(project):
    (project / "src/base/lonely.hpp").write_text("#pragma once\nint BadName();\n")
    assert "BadName" in tidy(project)
