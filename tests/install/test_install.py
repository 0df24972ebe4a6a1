"""What `cmake --install` gives, used as an outside project would use it."""

import os
import re
import shlex
import shutil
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


@pytest.fixture(scope="module")
def user(prefix):
    folder = str(prefix / "lib/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "standfast", PKG_CONFIG_PATH=folder)
    run("c++", "-std=c++20", HERE / "user.cpp", "-o", prefix.parent / "user", *shlex.split(flags))
    return prefix.parent / "user"


def test_pkg_config(prefix, user):
    assert run(user, LD_LIBRARY_PATH=str(prefix / "lib")) == "sum 1\n"


@pytest.mark.parametrize("library", ["lib", "lib/x86_64-linux-gnu", "."])  # The last is a wheel's.
def test_under_another_launcher_the_library_finds_the_command(prefix, user, tmp_path, library):
    shutil.copytree(prefix / "lib", tmp_path / library, dirs_exist_ok=True)
    (tmp_path / "bin").symlink_to(prefix / "bin")
    both = "for rank in 0 1; do RANK=$rank LOCAL_RANK=$rank $0 & done; wait"
    torchrun = {"TORCHELASTIC_RUN_ID": str(tmp_path), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    paths = {"LD_LIBRARY_PATH": str(tmp_path / library), "PATH": "/nowhere"}
    assert run("/bin/sh", "-c", both, user, **torchrun, **paths) == "sum 3\nsum 3\n"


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
