"""Runs programs as somebody would who has no checkout."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_LEADING_BACK = ("PYTHONPATH", "LD_LIBRARY_PATH", "STANDFAST_PYTHON", "VIRTUAL_ENV")


def run(*command, cwd="/", timeout=120, **variables):
    """The output of a command that must succeed."""
    environment = {name: text for name, text in os.environ.items() if name not in _LEADING_BACK}
    result = subprocess.run(
        command,
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_with_a_kill(command, program, step, cwd):
    """The output of four ranks, of which one is killed and replaced."""
    log = cwd / "events.jsonl"
    flags = ["-n", "4", "--events", log, "--inject", f"kill:rank=2,step={step}"]
    output = run(command, "run", *flags, *program, cwd=cwd)
    events = {json.loads(line)["event"] for line in log.read_text().splitlines()}
    assert events >= {"fault", "replaced", "recovered"}
    return output


def libraries_of(file):
    """Where the loader finds each library that `file` needs, at any depth."""
    listing = run("ldd", file)
    assert "not found" not in listing
    return [Path(path).resolve() for path in re.findall(r"=> (.+) \(0x", listing)]
