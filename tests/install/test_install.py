"""What `cmake --install` gives, used as an outside project would use it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"


def run(*command, **variables):
    environment = os.environ | variables
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was moved afterwards, as packagers do."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "prefix")


def test_find_package_and_the_installed_command(prefix, tmp_path):
    run("cmake", "-S", HERE, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(prefix / "bin/standfast", "run", "-n", "2", tmp_path / "user") == "sum 3\nsum 3\n"


def test_pkg_config(prefix, tmp_path):
    folder = str(prefix / "lib/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "standfast", PKG_CONFIG_PATH=folder)
    run("c++", "-std=c++20", HERE / "user.cpp", "-o", tmp_path / "user", *shlex.split(flags))
    assert run(tmp_path / "user", LD_LIBRARY_PATH=str(prefix / "lib")) == "sum 1\n"


def test_the_library_exports_only_the_public_api(prefix):
    listing = run("nm", "--dynamic", "--defined-only", "-Cj", prefix / "lib/libstandfast.so")
    symbols = listing.splitlines()
    assert any(symbol.startswith("standfast::init(") for symbol in symbols)
    # Internal names are in nested namespaces, which are in lower case.
    public = re.compile(r"([a-z ]+ for )?standfast::([A-Z]|\w+[(\[])")
    assert [symbol for symbol in symbols if not public.match(symbol)] == []


def test_the_library_does_not_load_libhwy(prefix):
    """Loading it would add milliseconds to the start of every rank."""
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", prefix / "lib/libstandfast.so"))
    assert needed
    assert not [name for name in needed if "hwy" in name]
