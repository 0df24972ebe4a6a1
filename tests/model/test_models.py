"""The Spin models, at their smallest bounds. `make model` searches larger ones."""

import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "model/check.sh"


def test_the_protocols_hold_and_broken_rules_are_found():
    done = subprocess.run(
        [SCRIPT, "quick"], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("holds in all") == 2
    assert done.stdout.count("found faulty") == 2
