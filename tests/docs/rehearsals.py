"""Commands of the manual that the tests cannot run as they stand, and what is checked instead."""

import re
import shlex
import sys
from unittest import mock

import compare
import flags
from manual import ROOT

SLURM = ROOT / "build/slurm/usr"


def make(_, line):
    """These tests are a part of `make test`, and the other targets install or take minutes.

    The target and its variables must be in the Makefile, and the benchmark must take its flags.
    """
    _, target, *settings = shlex.split(line, comments=True)
    makefile = (ROOT / "Makefile").read_text()
    assert f"\n{target}:" in makefile
    for name, value in (setting.split("=", 1) for setting in settings):
        assert f"$({name})" in makefile
        if (target, name) == ("bench", "ARGS"):
            with mock.patch.object(sys, "argv", ["compare.py", *shlex.split(value)]):
                flags.parse(None, compare.PARTS)


def example_script(reader, line):
    """PyTorch takes seconds to start in each rank, and a pretrained model needs a download.

    The command runs with the stand-in, and the script must have the flags. `make test-long` runs
    those that need no download as they stand.
    """
    script, arguments = re.search(r"(examples/\w+\.py)([^#]*)", line).groups()
    for flag in re.findall(r"--[\w-]+", arguments):
        assert f'add_argument("{flag}"' in (ROOT / script).read_text()
    return reader.type(line)


def bench(reader, line):
    """Timing takes seconds on all cores. It runs with one iteration of each size."""
    return reader.type(re.sub(r"standfast bench \S+", r"\g<0> --iters 1 --warmup-iters 0", line))


def sbatch(reader, line):
    """It needs a cluster with GPUs. tests/launch submits the script to a small one with none.

    sbatch must take the flags, and `standfast run` the script's arguments.
    """
    command, script, arguments = re.fullmatch(r"(.*) (deploy/\S+) (.*)", line).groups()
    assert (ROOT / script).is_file()
    (plugins,) = SLURM.glob("lib/*/slurm-wlm")
    configuration = reader.folder / "slurm.conf"
    configuration.write_text(f"ClusterName=docs\nSlurmctldHost=localhost\nPluginDir={plugins}\n")
    variables = {"SLURM_CONF": str(configuration), "LD_LIBRARY_PATH": str(plugins)}
    assert "Usage" in reader.run(f"{SLURM}/bin/{command} --usage", **variables)
    return reader.type(f"standfast run {arguments}")
