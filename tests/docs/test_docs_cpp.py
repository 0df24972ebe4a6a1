"""Compiles the manual's C++, once, and runs it. A new block needs a harness in examples.cpp.in."""

import re
import subprocess
from pathlib import Path

from manual import CLAIM, ROOT, find
from real_jobs import BUILD, DEADLINE, run

TEMPLATE = Path(__file__).with_name("examples.cpp.in")
HARNESSES = re.findall(r"^void (\w+)\(\) \{", TEMPLATE.read_text(), re.MULTILINE)


def source():
    """The compiler's messages name the lines of the pages and of the template."""
    yield f'#line 1 "{TEMPLATE}"'
    for number, line in enumerate(TEMPLATE.read_text().splitlines(), 1):
        if claim := CLAIM.search(line):
            block = find("cpp", *claim.groups())
            yield f'#line {block.line} "{block.page}"\n{block.text}#line {number + 1} "{TEMPLATE}"'
        elif line.strip() == "CALL_THE_NAMED_HARNESS":
            yield " ".join(f'if (name == "{name}") {name}();' for name in HARNESSES)
        else:
            yield line


def build(program):
    flags = ["-std=c++20", "-O0", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    library = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lstandfast"]
    command = ["c++", *flags, "-x", "c++", "-", "-o", program, *library]
    subprocess.run(command, input="\n".join(source()), text=True, timeout=DEADLINE, check=True)
    return program


def test_the_examples(tmp_path):
    """It is one test, so that tests that run in parallel do not each compile them."""
    program = build(tmp_path / "examples")
    for name in HARNESSES:
        outcome = run(program, name)
        status = 1 if name == "failure_handler" else 0
        assert (outcome.status, outcome.stdout) == (status, "passed\n" * 4), (name, outcome.stderr)

    flags = ["--orchestrator", f"{program} orchestrator"]
    outcome = run(program, "protected_loop", flags=flags, inject=["kill:rank=2,step=40"])
    (choice,) = outcome.succeeded().events("strategy")
    assert (choice["strategy"], choice["by"]) == ("replace", "orchestrator")
    assert outcome.stdout == "passed\n" * 4
