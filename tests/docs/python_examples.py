"""On a rank: runs a Python block of the manual among names that a harness supplies."""

import itertools
import re
import types

from manual import find

ELISION = re.compile(r"^( *)\.\.\.(?=  #|$)", re.MULTILINE)


def example(page, phrase, /, *elided, instead=None, **names):
    """Runs the page's one block that has the phrase, and returns the names that it leaves.

    `elided` has a function for each line of `...`, which is called there with the block's names.
    `instead` maps words of the block that cannot be had here to their stand-ins.
    """
    block = find("python", page, phrase)
    places = itertools.count()
    text = ELISION.sub(lambda line: f"{line[1]}_elided[{next(places)}](globals())", block.text)
    assert next(places) == len(elided), f"{block} needs one function for each `...`"
    for word, stand_in in (instead or {}).items():
        assert word in text, f"{block} has no {word}"
        text = text.replace(word, stand_in)
    names["_elided"] = elided
    exec(compile("\n" * (block.line - 1) + text, block.page, "exec"), names)
    return types.SimpleNamespace(**names)
