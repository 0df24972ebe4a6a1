"""What `cmake --install` gives, used as an outside project would use it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from outside import ROOT, libraries_of, run, run_with_a_kill

HERE = Path(__file__).parent
BUILD = ROOT / "build"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was moved afterwards, as packagers do."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "prefix")


@pytest.fixture(scope="module")
def project(prefix):
    """The programs of a project that uses `find_package`, built outside the checkout."""
    folder = shutil.copytree(HERE, prefix.parent / "project")
    shutil.copy(ROOT / "examples/solver.cpp", folder)
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    return folder / "build"


def test_find_package_and_the_installed_command(prefix, project):
    assert run(prefix / "bin/standfast", "run", "-n", "2", project / "user") == "sum 3\nsum 3\n"


def test_the_solver_survives_a_kill_with_nothing_from_the_checkout(prefix, project, tmp_path):
    command, solver = prefix / "bin/standfast", project / "solver"
    loaded = libraries_of(solver) + libraries_of(command)
    assert any(path.is_relative_to(prefix) for path in loaded)
    assert not any(path.is_relative_to(ROOT) for path in loaded)
    clean = run(command, "run", "-n", "4", solver, cwd=tmp_path)
    assert "hash" in clean
    assert run_with_a_kill(command, [solver], step=37, cwd=tmp_path) == clean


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
