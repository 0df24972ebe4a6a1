"""examples/demo.py, and how examples/train.py reads a user's text."""

import functools
import re
import runpy
import subprocess
import sys

import pytest
from python_jobs import DEADLINE, HERE, LEAN

EXAMPLES = HERE.parents[1] / "examples"
TEXT = "".join(f"Line {number} says: naïve café, 寿司.\n" for number in range(200))


@functools.cache
def read_text():
    return runpy.run_path(str(EXAMPLES / "train.py"))["read_text"]


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    path = tmp_path / "text"
    path.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    assert read_text()(path, 100) == TEXT


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(None, "No such file"), (b"short", "too short"), (TEXT.encode("utf-16"), "not UTF-8")],
    ids=["missing", "short", "utf-16"],
)
def test_a_bad_file_gets_one_clear_line(tmp_path, content, complaint):
    path = tmp_path / "text"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SystemExit, match=f"{re.escape(str(path))}.*{complaint}"):
        read_text()(path, 100)


def test_the_demo_kills_a_rank_and_ends_with_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(LEAN))
    path = tmp_path / "my text.txt"
    path.write_text(TEXT, encoding="utf-8")
    command = [sys.executable, EXAMPLES / "demo.py", "--text", path, "--steps", "24"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "killed by SIGKILL" in done.stdout and "Kill to next committed step" in done.stdout
    clean, killed = re.findall(r"\b[0-9a-f]{16}$", done.stdout, re.MULTILINE)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]
    assert clean == killed and losses[-1] < losses[0]
