"""Settings as people type them, and what they are told when they misspell one."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from real_jobs import COMMAND, DEADLINE, HEALTHY, run

ROOT = Path(__file__).parents[2]
MISSPELT = {"STANDFAST_SPARE": "2"}
WARNING = "standfast: warning: STANDFAST_SPARE is no setting, and is ignored; "
WARNING += "did you mean STANDFAST_SPARES?\n"


def call(*words, env=None):
    return subprocess.run(
        words,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )


def warned_of(env):
    """Each variable that is named, with the one that it is taken to mean."""
    stderr = run("true", ranks=1, env=env).succeeded().stderr
    return dict(re.findall(r"warning: (\S+) is no setting, and is ignored(?:.* (\w+)\?)?", stderr))


@pytest.mark.parametrize(
    "flags",
    [
        ["--transport", "TCP", "--bind-to", "None", "-n", "AUTO"],
        ["--transport", "Shm", "--bind-to", "CORE", "-n", "Cpu", "--fail-fast=TRUE"],
        ["--timeout", "3", "--grace", "3000 MS", "--heartbeat-timeout", "1 Minute"],
    ],
)
def test_either_letter_case(flags):
    assert run("true", ranks=None, flags=flags).succeeded().stderr == ""


def test_values_from_a_file_with_windows_line_ends():
    env = {"TRANSPORT": "TCP", "BIND_TO": "none", "TIMEOUT": "3s", "NPROC_PER_NODE": "2"}
    env |= {"FAIL_FAST": "True"}
    env = {f"STANDFAST_{name}": value + "\r" for name, value in env.items()}
    assert len(run("true", ranks=None, env=env).succeeded().events("started")) == 2


@pytest.mark.parametrize("value", ["1", "TRUE", "Yes", "on", "0", "False", "NO", "Off"])
def test_a_variable_for_a_switch(value):
    done = call(COMMAND, "run", "--no-python", "true", env={"STANDFAST_MODULE": value})
    assert ("rule each other out" in done.stderr) == (value in ("1", "TRUE", "Yes", "on"))


def test_commands_verbs_and_sizes():
    assert "no running job named" in call(COMMAND, "CTL", "Pause", "--name", "no such").stderr
    words = ["AllReduce", "--transport", "TCP", "-d", "INT32", "-o", "Max", "-n", "1", "--json"]
    done = call(COMMAND, "bench", *words, "--sizes", "1K, 2 KiB,0.5m", env=MISSPELT)
    assert [row["size"] for row in json.loads(done.stdout)["results"]] == [1024, 2048, 1 << 19]
    assert done.stderr == WARNING


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("rnu -n 2 true", "there is no command 'rnu'; did you mean run?"),
        ("walk", "there is no command 'walk'; see `standfast --help`"),
        ("--verison", "there is no flag --verison; did you mean --version?"),
        ("run --sparse 2 true", "run has no flag --sparse; did you mean --spares?"),
        ("run -n 2 --SPARES=2 true", "run has no flag --SPARES; did you mean --spares?"),
        ("run -timeout 3 true", "run has no flag -timeout; did you mean --timeout?"),
        ("run --heartbeat 3 x", "run has no flag --heartbeat; did you mean --heartbeat-timeout?"),
        ("run --log-dir logs true", "run has no flag --log-dir; see `standfast run --help`"),
        ("drill --sede 1 true", "drill has no flag --sede; did you mean --seed?"),
        ("status --wach --interval 1", "status has no flag --wach; did you mean --watch?"),
        ("why --jsno", "why has no flag --jsno; did you mean --json?"),
        ("ctl migrate --ranks 1", "ctl has no flag --ranks; did you mean --rank?"),
        ("bench gather --size 8", "bench gather has no flag --size; did you mean --sizes?"),
        ("doctor --jason", "doctor has no flag --jason; did you mean --json?"),
    ],
)
def test_a_misspelt_flag_or_command_is_named(line, complaint):
    done = call(COMMAND, *line.split())
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"standfast: {complaint}\n")


@pytest.mark.parametrize("variable", ["STANDFAST_TIMEOUT", "PET_NNODES", "STANDFAST_FAIL_FAST"])
def test_a_bad_value_is_traced_to_its_variable(variable):
    done = call(COMMAND, "run", "true", env={variable: "soon"})
    assert done.returncode == 2
    assert done.stderr.endswith(f" is set by {variable})\n")


def test_a_bad_flag_is_not_blamed_on_the_variable_that_it_beats():
    done = call(COMMAND, "run", "--timeout", "soon", "true", env={"STANDFAST_TIMEOUT": "3"})
    assert "'soon'" in done.stderr and "STANDFAST_" not in done.stderr


def test_misspelt_variables_are_named():
    meant = {
        "STANDFAST_HEARTBEAT": "STANDFAST_HEARTBEAT_TIMEOUT",
        "STANDFAST_KEYFILE": "STANDFAST_KEY_FILE",
        "STANDFAST_MASTR_PORT": "STANDFAST_MASTER_PORT",
        "standfast_spares": "STANDFAST_SPARES",
        "STANDFAST_COLOUR": "",
        "STANDFAST_": "",
    }
    assert warned_of(dict.fromkeys(meant, "1")) == meant


def test_variables_of_tests_and_of_kubernetes_are_not():
    service = {"SERVICE_HOST": "a", "SERVICE_PORT": "1", "SERVICE_PORT_WEB": "1"}
    service |= {"PORT": "tcp://a:1", "PORT_1_TCP": "tcp://a:1", "PORT_1_TCP_PORT": "1"}
    env = {
        prefix + name: value
        for prefix in ("STANDFAST_", "STANDFAST_TRAIN_")
        for name, value in service.items()
    }
    assert warned_of({**env, "STANDFAST_TEST_ANY": "1", "STANDFAST_EMPTY": ""}) == {}


def test_every_variable_that_is_read_is_known():
    names = set(re.findall(r"STANDFAST_\w+", call(COMMAND, "run", "--help").stdout))
    assert "STANDFAST_SPARES" in names
    for file in [*ROOT.glob("src/**/*.?pp"), *ROOT.glob("python/**/*.py")]:
        names.update(re.findall(r'"(STANDFAST_\w+)"', file.read_text()))
    # `bench` alone uses none of them, so any value will do.
    env = dict.fromkeys(names - {"STANDFAST_AGENT"}, "1")
    stderr = call(COMMAND, "bench", env=env | MISSPELT).stderr
    assert stderr.startswith(WARNING) and stderr.count("is no setting") == 1


def test_a_job_warns_once_and_so_does_a_process_alone():
    assert run(HEALTHY, "pipelined", env=MISSPELT).succeeded().stderr == WARNING
    alone = call(HEALTHY, "pipelined", env=MISSPELT)
    assert (alone.returncode, alone.stderr) == (0, WARNING)
