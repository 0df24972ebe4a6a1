"""The wheel, and `pip install` from a git URL. Each compiles the project and needs an index."""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from outside import ROOT, libraries_of, run, run_with_a_kill

pytestmark = pytest.mark.long

COMPILING = 3600
# What the manylinux standard lets a wheel expect of every system.
EVERYWHERE = re.compile(r"(libc|libm|libstdc\+\+|libgcc_s|libz|ld-linux.*)\.so\.")


def folder_of(module):
    return Path(importlib.util.find_spec(module).origin).parent


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("packages")


@pytest.fixture(scope="module")
def repository(place):
    """The working tree as it is, committed to a repository of its own."""
    folder = place / "repository"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run("git", *author, "-c", "commit.gpgsign=false", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def building(place):
    """Variables with which both builds give the compiler the same paths, and so share its work."""
    nanobind = f"-Dnanobind_DIR={folder_of('nanobind')}/cmake"
    return {
        "TMPDIR": str(place),
        "PIP_NO_CACHE_DIR": "1",
        "SKBUILD_BUILD_DIR": "build",
        "CMAKE_ARGS": f"{nanobind} {os.environ.get('CMAKE_ARGS', '')}",
        "CMAKE_CXX_COMPILER_LAUNCHER": f"env;CCACHE_BASEDIR={place};CCACHE_NOHASHDIR=1;ccache",
    }


def install(venv, *arguments, **variables):
    """Makes an environment with the package in it, and returns the package's folder."""
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", *arguments, timeout=COMPILING, **variables)
    (packages,) = venv.glob("lib/python*/site-packages")
    # Only now, or pip would take the checkout's package for installed. The .pth files in that
    # folder, of which one leads to the checkout, are not read.
    (packages / "torch.pth").write_text(f"{folder_of('torch').parent}\n")
    found = run(venv / "bin/python", "-c", "import standfast; print(standfast._native.__file__)")
    assert Path(found.strip()).parent == packages / "standfast"
    return packages / "standfast"


def check_the_main_job(venv, folder):
    command = venv / "bin/standfast"
    program = [shutil.copy(ROOT / "examples/train.py", folder), "--steps", "16"]
    # The bits do not depend on the transport, and this one needs OpenSSL.
    encrypted = ["--spares", "0", "--transport", "tcp", "--encrypt"]
    clean = run(command, "run", "-n", "4", *encrypted, *program, cwd=folder)
    killed = run_with_a_kill(command, program, step=8, cwd=folder)
    hashes = re.findall(r"ends with hash (\w+)", clean + killed)
    assert len(hashes) == 8 and len(set(hashes)) == 1


def test_the_wheel(repository, building, tmp_path):
    # What `make setup` leaves in the package must stay out of the wheel.
    leftovers = [Path("bin/standfast"), Path("_native.cpython-39-x86_64-linux-gnu.so")]
    for name in leftovers:
        (repository / "python/standfast" / name.parent).mkdir(exist_ok=True)
        (repository / "python/standfast" / name).write_text("left over")
    run("tools/make_wheel.sh", sys.executable, cwd=repository, timeout=COMPILING, **building)
    shutil.rmtree(repository / "build")
    (wheel,) = (repository / "dist").glob("standfast-*-manylinux_*.whl")

    venv = tmp_path / "venv"
    package = install(venv, "--no-index", wheel)
    (module,) = package.glob("_native*.so")
    for file in (module, package / "libstandfast.so", package / "bin/standfast"):
        loaded = libraries_of(file)
        carried = [path.name for path in loaded if path.is_relative_to(venv)]
        assert any(name.startswith("libcrypto-") for name in carried)
        assert not any(re.match("libfabric|libpmix", name) for name in carried)
        assert [p for p in loaded if p.name not in carried and not EVERYWHERE.match(p.name)] == []
    check_the_main_job(venv, tmp_path)


def test_pip_install_from_a_git_url(repository, building, tmp_path):
    install(tmp_path / "venv", f"git+{repository.as_uri()}", **building)
    check_the_main_job(tmp_path / "venv", tmp_path)
