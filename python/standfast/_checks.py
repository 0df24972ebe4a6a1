"""Checks of what a script has passed."""

import operator
from typing import Any

from standfast._errors import InvalidArgument


def whole(name: str, value: Any, least: int = 0, bits: int = 63) -> int:
    if not hasattr(value, "__index__") or not least <= operator.index(value) < 2**bits:
        raise InvalidArgument(f"{name} must be a whole number, {least} or more, not {value!r}")
    return operator.index(value)


def has_state(value: object) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "load_state_dict")


def derives_from(cls: type, name: str) -> bool:
    """As issubclass, for a base whose module is missing or slow to import."""
    return any(base.__name__ == name for base in cls.__mro__)
