"""Every link of the manual leads somewhere, and every block is either run or tagged as no code."""

import json
import re

import pytest
from manual import FENCED, PAGES, ROOT, blocks, claimed_by

HARNESSES = {"python": ["plain_examples.py", "torch_examples.py"], "cpp": ["examples.cpp.in"]}
SHELL = ["sh", "console"]  # test_docs_shell.py takes all of these.
NO_CODE = ["text", "json"]


def test_every_block_has_a_known_tag():
    known = [*HARNESSES, *SHELL, *NO_CODE]
    assert [str(each) for each in blocks() if each.language not in known] == [], f"use {known}"


@pytest.mark.parametrize("language", HARNESSES)
def test_every_example_has_a_harness(language):
    files = HARNESSES[language]
    claimed = {block for file in files for block in claimed_by(file, language)}
    assert [str(each) for each in blocks(language) if each not in claimed] == [], f"see {files}"


def test_json_blocks_are_json():
    """Each is one value, or has one on each line."""
    for block in blocks("json"):
        rest = block.text
        while rest := rest.lstrip():
            rest = rest[json.JSONDecoder().raw_decode(rest)[1] :]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    names = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    repeats = [names[:place].count(name) for place, name in enumerate(names)]
    return {f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)}


def links_of(page):
    """Each as a file and an anchor, which may be empty."""
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r"\]\(([^)\s]+)", text) + re.findall(r'(?:src|href)="([^"]+)"', text):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path if path else page), anchor


def test_links_and_anchors_resolve():
    broken = [
        f"{page.name}: {target.relative_to(ROOT)}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    linked = {target for target, _ in links_of(readme)}
    assert [page.name for page in pages if page not in linked] == []
