"""Figures as text."""

from collections.abc import Collection, Sequence
from statistics import median

MIB = 1 << 20


def figure(value: float) -> str:
    """With three significant digits, or all of those before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def spread(values: Sequence[float]) -> str:
    """The median and the range."""
    return f"{figure(median(values))} ({figure(min(values))} to {figure(max(values))})"


def size_name(size: int) -> str:
    for unit, name in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def table(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> str:
    """The columns in `left` are set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    setters = [str.ljust if column in left else str.rjust for column in range(len(widths))]
    lines = ([put(x, n) for put, x, n in zip(setters, row, widths, strict=True)] for row in rows)
    return "\n".join("  " + "  ".join(line).rstrip() for line in lines)
