"""What Standfast is to reach, and a figure that is judged against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from tables import figure


class Target(Enum):
    """The part that measures it, its title, its goal and its unit.

    A ratio or a share is to reach its goal, and a cost is to stay under it. A row without a goal is
    shown and not judged.
    """

    ALLREDUCE_TINY = "allreduce", "Allreduce, 2 ranks, 8 B", 1.2, "ratio"
    ALLREDUCE = "allreduce", "Allreduce, 2 ranks, from 1 KiB", 1.5, "ratio"
    ALLREDUCE_4 = "allreduce", "Allreduce, 4 ranks", 1.7, "ratio"
    ALLREDUCE_8 = "allreduce", "Allreduce, 8 ranks", 1.7, "ratio"
    HUGE_PAGES = "huge-pages", "Allreduce on huge pages", None, "ratio"
    ALLGATHER = "collectives", "Allgather, 16 MiB", 1.2, "ratio"
    REDUCE_SCATTER = "collectives", "Reduce-scatter, 16 MiB", 1.2, "ratio"
    ALLTOALL = "collectives", "All-to-all, 16 MiB", 1.2, "ratio"
    BROADCAST = "collectives", "Broadcast, 16 MiB", 1.0, "ratio"
    BARRIER = "collectives", "Barrier", 1.0, "ratio"
    TCP = "tcp", "Allreduce over TCP, under 16 MiB", 1.0, "ratio"
    TCP_LARGE = "tcp", "Allreduce over TCP, from 16 MiB", 1.2, "ratio"
    LATENCY = "messages", "8 B messages, latency", 1.0, "ratio"
    RATE = "messages", "8 B messages, rate", 1.0, "ratio"
    STREAM = "messages", "1 MiB messages, rate", 1.3, "ratio"
    TCP_RATE = "messages", "8 B messages over TCP, rate", 3.0, "ratio"
    PUT = "messages", "8 B puts, rate", 1.0, "ratio"
    GLOO_TINY = "torch", "dist.all_reduce, 8 B", 10, "ratio"
    GLOO_LARGE = "torch", "dist.all_reduce, 16 MiB", 5, "ratio"
    DDP_STEP = "torch", "A DDP step", 1.0, "ratio"
    START = "start", "Start to first barrier", 5, "ratio"
    SHRINK = "repair", "Kill to allreduce, shrinking", 2, "ratio"
    REPLACE = "repair", "Kill to allreduce, replacing", 20, "ratio"
    REPLACE_LARGE = "repair", "Replacing, with a large state", 20, "ratio"
    RECOVERY = "recovery", "Kill to next step, the demo", 20, "ratio"
    STEPS_LOST = "recovery", "Steps lost to the kill", 0, "count"
    PROTECT = "protect", "Cost of protect", 0.02, "load"
    SNAPSHOT = "repair", "A snapshot, against a memcpy", 1 / 1.3, "share"
    TRANSFER = "repair", "State transfer, against a stream", 0.7, "share"
    REPAIR_MEMORY = "repair", "Memory of a rank in a repair", 32, "MiB"
    MEMORY = "footprint", "Memory of a rank in collectives", 32, "MiB"
    MEMORY_GROWTH = "footprint", "Its growth with the size", 1, "MiB"
    ALLOCATIONS = "footprint", "Allocations in a steady collective", 0, "count"
    IDLE = "footprint", "CPU of an idle rank", 0.01, "load"
    WAITING = "footprint", "CPU of a long-waiting rank", 0.01, "load"
    ODD_RANKS = "trend", "3, 5 and 6 ranks, against the trend", 1 / 1.2, "share"
    ODD_SIZES = "trend", "Odd sizes, against even ones", 1 / 1.2, "share"
    UNALIGNED = "trend", "Unaligned buffers, against aligned", 1 / 1.2, "share"
    CACHE_LINE = "limits", "Share of a cache line's speed", None, "share"
    COPY = "limits", "Share of the two-core copy rate", None, "share"
    TCP_TRIP = "limits", "Share of raw TCP's speed at 8 B", None, "share"
    TCP_EXCHANGE = "limits", "Share of raw TCP's rate", None, "share"

    def __init__(self, part: str, title: str, goal: float | None, unit: str) -> None:
        self.part = part
        self.title = title
        self.goal = goal
        self.unit = unit
        self.is_cost = unit not in ("ratio", "share")

    def show(self, value: float) -> str:
        return {
            "ratio": f"{value:.2f}x" if value < 10 else f"{figure(value)}x",
            "share": f"{value:.0%}",
            "load": f"{value:.2%}",
            "MiB": f"{value:.1f} MiB",
            "count": f"{value:.3g}",
        }[self.unit]

    def show_goal(self) -> str:
        if self.goal is None:
            return ""
        return ("under " if self.is_cost and self.goal else "") + self.show(self.goal)

    def is_met(self, value: float) -> bool:
        if self.goal is None:
            return True
        return (value < self.goal or value <= 0) if self.is_cost else value >= self.goal

    def verdict(self, middle: float, low: float, high: float) -> str:
        if self.goal is None:
            return ""
        sure = self.is_met(low) == self.is_met(high)
        if self is Target.PROTECT and not sure:  # Its spread is a confidence interval.
            return "not resolved"
        return ("met" if self.is_met(middle) else "missed") + (
            "" if sure else ", within the spread"
        )


@dataclass(frozen=True)
class Score:
    """One case of a target, such as one size. `low` and `high` are its spread."""

    target: Target
    case: str
    middle: float
    low: float
    high: float
    against: str = ""
    caveats: Sequence[str] = ()
    """Why the figure is less sure than it looks."""
