"""Finds objects of the script's that `protect` was not given, but has to keep in step."""

import gc
from collections.abc import Collection
from typing import Any


def living(base: Any, given: Collection[object] = ()) -> list[Any]:
    """The instances of `base`, which may be None. Each refers to its class.

    After `gc.freeze`, only those that are `given` are found.
    """
    if base is None:
        return []
    classes = [base]
    for each in classes:
        classes += each.__subclasses__()
    found = {id(each): each for each in (*gc.get_referrers(*classes), *given)}
    return [each for each in found.values() if type(each) in classes]
