"""`standfast doctor`, on this machine and on worse ones."""

import json
import os
import re
import subprocess
import sys

import pytest
from real_jobs import COMMAND, DEADLINE, run

KEY = "a key that is long enough"


@pytest.fixture
def doctor(tmp_path):
    def examine(*flags, via=(), **variables):
        env = {name: value for name, value in os.environ.items() if "STANDFAST" not in name}
        env |= {"HOME": str(tmp_path), "XDG_CONFIG_HOME": "", **variables}
        return subprocess.run(
            [*via, COMMAND, "doctor", *flags],
            env=env,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=False,
        )

    return examine


@pytest.fixture
def findings(doctor):
    def by_name(status=0, **options):
        done = doctor("--json", **options)
        assert (done.returncode, done.stderr) == (status, "")
        report = json.loads(done.stdout)
        assert report["can_run"] == (status == 0)
        assert all(bool(each["advice"]) == (each["state"] != "ok") for each in report["findings"])
        return {each["name"]: (each["state"], each["detail"]) for each in report["findings"]}

    return by_name


def under(limit):
    return ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh"]


def test_a_sound_machine(doctor, findings, tmp_path):
    found = findings()
    for name in ("shared memory", "Unix sockets", "SIMD", "caches", "OpenSSL", "variables"):
        assert found[name][0] == "ok", found
    assert f"with {len(os.sched_getaffinity(0))} hardware thread" in found["cores"][1]
    assert found["key"][0] == found["Python"][0] == "absent"
    text = doctor().stdout
    assert all(f" {name} " in text for name in found)
    assert text.splitlines()[-1].startswith("Jobs can run here")
    assert not list(tmp_path.iterdir())


def test_missing_libraries_are_no_failure(findings):
    missing = {"STANDFAST_FABRIC_LIBRARY": "libnone.so", "STANDFAST_PMIX_LIBRARY": "libnone.so"}
    found = findings(**missing)
    assert found["libfabric"][0] == found["libpmix"][0] == "absent"
    assert findings(**missing, STANDFAST_TRANSPORT="Fabric")["libfabric"][0] == "warning"


def test_interfaces_and_providers(findings):
    found = findings(STANDFAST_INTERFACE="lo", FI_PROVIDER="tcp")
    assert found["TCP"] == ("absent", "only loopback: lo 127.0.0.1")
    assert re.match("would use tcp.*; it has tcp", found["libfabric"][1])
    found = findings(STANDFAST_INTERFACE="none0", FI_PROVIDER="none")
    assert found["TCP"][0] == "warning" and "lo (127.0.0.1)" in found["TCP"][1]
    assert found["libfabric"][0] == "absent" and "FI_PROVIDER=none" in found["libfabric"][1]


@pytest.mark.parametrize(
    ("limit", "name", "state"),
    [
        ("-f 64", "shared memory", "fatal"),
        ("-f 4000000", "file size", "warning"),
        ("-n 12", "open files", "fatal"),
        ("-n 256", "open files", "warning"),
    ],
)
def test_it_fails_where_a_job_does(findings, limit, name, state):
    assert findings(status=int(state == "fatal"), via=under(limit))[name][0] == state
    assert (run("true", ranks=1, via=under(limit)).status != 0) == (state == "fatal")


def test_the_key_is_checked_and_never_shown(doctor, findings, tmp_path):
    file = tmp_path / ".config" / "standfast" / "key"
    file.parent.mkdir(parents=True)
    file.write_text(KEY + "\r\n")
    file.chmod(0o600)
    assert findings()["key"] == ("ok", f"in {file}")
    assert findings(STANDFAST_KEY="short")["key"][0] == "warning"
    assert KEY not in doctor(STANDFAST_KEY=KEY, STANDFAST_KYE=KEY).stdout
    file.chmod(0o644)
    assert "chmod 600" in findings(STANDFAST_KEY=KEY, STANDFAST_KEY_FILE=str(file))["key"][1]
    assert findings(STANDFAST_TLS_CERT=str(file))["certificate"][0] == "warning"


def test_a_misspelt_variable(findings):
    state, detail = findings(STANDFAST_TIMOUT="3")["variables"]
    assert state == "warning" and detail.endswith("did you mean STANDFAST_TIMEOUT?")


@pytest.mark.parametrize(("version", "state"), [("2.9.1", "warning"), ("2.10.0+cu128", "ok")])
def test_pytorch_is_not_imported(findings, tmp_path, version, state):
    (tmp_path / "torch.py").write_text("raise SystemExit")
    (tmp_path / "torch.dist-info").mkdir()
    (tmp_path / "torch.dist-info" / "METADATA").write_text(f"Name: torch\nVersion: {version}\n")
    found = findings(STANDFAST_PYTHON=sys.executable, PYTHONPATH=str(tmp_path))
    assert found["Python"] == ("ok", f"{sys.version.split()[0]}, at {sys.executable}")
    assert found["PyTorch"][0] == state and found["PyTorch"][1].startswith(version)


def test_pythons_that_will_not_do(findings, tmp_path):
    for program in ("/no/such/python", "true"):
        assert findings(STANDFAST_PYTHON=program)["Python"][0] == "warning"
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    found = findings(STANDFAST_PYTHON=str(bare))
    assert found["Python"][1].endswith("has no package standfast")
    assert found["PyTorch"][0] == "absent"
