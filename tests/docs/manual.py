"""Reads the README and the pages of docs/, and finds the fenced blocks in them."""

import dataclasses
import functools
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCED = re.compile(r"^ *(```+|~~~+)(?P<tag>.*)\n(?P<text>(?:.*\n)*?) *\1 *$", re.MULTILINE)
# How a harness, in either language, names a block: by its page and a phrase that it has.
CLAIM = re.compile(r'\b(?:example|EXAMPLE)\(\s*"([^"]+)",\s*"([^"]+)"')


@dataclasses.dataclass(frozen=True)
class Block:
    page: Path
    line: int  # Of the text's first.
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def _block_of(page, match):
    """Of a block that is tagged like `diff python`, the example is the text after the change."""
    language, text = match["tag"].strip(), textwrap.dedent(match["text"])
    if language.startswith("diff "):
        language = language.removeprefix("diff ")
        text = "".join("\n" if each[0] == "-" else each[1:] + "\n" for each in text.splitlines())
    return Block(page, match.string.count("\n", 0, match.start("text")) + 1, language, text)


@functools.cache
def _blocks_of(page):
    return [_block_of(page, match) for match in FENCED.finditer(page.read_text())]


def blocks(*languages):
    every = [block for page in PAGES for block in _blocks_of(page)]
    return [block for block in every if not languages or block.language in languages]


def find(language, name, phrase):
    (page,) = (page for page in PAGES if page.name == name)
    found = [each for each in _blocks_of(page) if each.language == language and phrase in each.text]
    assert len(found) == 1, f"{len(found)} {language} blocks of {name} have {phrase!r}"
    return found[0]


def claimed_by(harness, language):
    text = Path(__file__).with_name(harness).read_text()
    return {find(language, *claim) for claim in CLAIM.findall(text)}
