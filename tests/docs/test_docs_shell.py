"""Runs the manual's commands: each line of an `sh` block, and each `$` line of a `console` block.

A block's lines run in order, in a new folder, and the first of RULES that matches a line says how.

- A new `standfast` command that exits with 0 needs nothing. `status`, `why` and `ctl` find a job.
- Any other needs a line in RULES. `Reader.type` runs it as it stands.
- A file that it reads needs a line in FILES, in reader.py.
- One that cannot run here needs a function in rehearsals.py, which gives the reason.

Only addresses, job names and absolute paths are changed, so that tests do not meet.
"""

import re
import sys

import pytest
import rehearsals
from manual import ROOT, blocks
from reader import Reader
from terminal import Terminal


def shown(rule):
    """It must also print what the block shows after it, but for the numbers."""

    def check(reader, line):
        output = rule(reader, line)
        if line.output:
            assert re.sub(r"[\d.]+", "N", output) == re.sub(r"[\d.]+", "N", line.output), output

    return check


def drill_a_forgetful_script(reader, line):
    return reader.type(line, status=1, DOCS_FORGET="1")


def make_a_key(reader, line):
    reader.type(line)
    reader.type("standfast run --nnodes 2 --rdzv-endpoint a --key-file job.key train.py")


def install(reader, line):
    reader.type(line)
    assert list(reader.folder.glob("**/bin/standfast"))


EXAMPLE_SCRIPT = r"examples/(train|hugging_face)\.py"
RULES = {
    r"^make ": rehearsals.make,
    r"^sbatch ": rehearsals.sbatch,
    EXAMPLE_SCRIPT: rehearsals.example_script,
    r"standfast bench \w+ ": rehearsals.bench,
    r"^cmake --install ": install,
    r"openssl rand .* job\.key": make_a_key,
    r"^standfast drill .*--faults 2": shown(drill_a_forgetful_script),
    r"^standfast run .*(&|# on a, b and c)$": Reader.leave_running,
    r"^standfast run .*--standby": Reader.stand_by,
    r"^standfast ctl ": shown(Reader.ask_a_job),
    r"^standfast (status|why)\b": Reader.ask_a_job,
    r"^(\w+=\S+ )*(\.venv/bin/)?standfast ": Reader.type,
}


class Line(str):
    output = ""  # What a `console` block shows after it.


def lines_of(block):
    lines = []
    for text in block.text.replace("\\\n", "").splitlines():
        if block.language == "console" and not text.startswith("$ "):
            lines[-1].output += text + "\n"
        elif text.strip() and not text.startswith("#"):
            lines.append(Line(text.removeprefix("$ ")))
    return lines


LINES = [line for block in blocks("sh", "console") for line in lines_of(block)]


def rule_for(line):
    rules = [rule for pattern, rule in RULES.items() if re.search(pattern, line)]
    assert rules, f"nothing runs `{line}`: see the top of {__file__}"
    return rules[0]


@pytest.mark.parametrize("block", blocks("sh", "console"), ids=str)
def test_block(block, tmp_path):
    with Reader(tmp_path) as reader:
        for line in lines_of(block):
            rule_for(line)(reader, line)
        reader.end_jobs()


def test_every_rule_is_used():
    assert [each for each in RULES if not any(re.search(each, line) for line in LINES)] == []


@pytest.mark.long
@pytest.mark.parametrize(
    "line", [line for line in LINES if re.search(EXAMPLE_SCRIPT, line) and "--model" not in line]
)
def test_with_the_real_example_script(line, tmp_path):
    for name in ("examples", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    with Terminal(tmp_path) as terminal:
        assert re.search("ends with hash|PASSED", terminal.run(line, STANDFAST_FORK_RANKS="1"))
