"""Draws a run's figures as SVG. The same figures give the same bytes.

plots.py FIGURES FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import-not-found]
from matplotlib.figure import Figure  # type: ignore[import-not-found]
from scoreboard import Scoreboard
from tables import size_name
from targets import Target

STYLE = {
    "svg.fonttype": "none",  # Text stays text, which keeps a file small.
    "svg.hashsalt": "standfast",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
MET, MISSED, GUIDE = "#0072b2", "#d55e00", "#555555"


def ratio_scale(axis: Any) -> None:
    """For an axis that is logarithmic."""
    ticks = [step * 10**power for power in range(-3, 4) for step in (1, 2, 5)]
    axis.set_major_locator(matplotlib.ticker.FixedLocator(ticks))
    axis.set_major_formatter(lambda value, _: f"{value:g}\N{MULTIPLICATION SIGN}")
    axis.set_minor_locator(matplotlib.ticker.NullLocator())


def draw_allreduce(board: Scoreboard) -> Any:
    """The ratio by size, with its spread as a band."""
    panels = {
        way: {name: points for name, points in board.curves.items() if name.endswith(way)}
        for way in ("shared memory", "TCP")
    }
    panels = {way: curves for way, curves in panels.items() if curves}
    if not panels:
        return None
    figure = Figure(figsize=(4.5 * len(panels), 3.4), layout="constrained")
    [row] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (way, curves) in zip(row, panels.items(), strict=True):
        for name, unsorted in curves.items():
            points = sorted((x for x in unsorted if x["size"]), key=lambda x: x["size"])
            sizes, middle, low, high = (
                [x[key] for x in points] for key in ("size", "middle", "low", "high")
            )
            [line] = axes.loglog(sizes, middle, marker="o", ms=3, label=name.partition(",")[0])
            axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        ticks = sorted({x["size"] for points in curves.values() for x in points} - {0})
        axes.set_xticks(ticks, map(size_name, ticks), fontsize=7)
        axes.set_xticks([], minor=True)
        axes.axhline(1, color=GUIDE, linewidth=0.8)
        axes.set_title(f"Allreduce, {way}")
        axes.legend()
        ratio_scale(axes.yaxis)
    row[0].set_ylabel("the best peer's time over Standfast's")
    return figure


def draw_targets(board: Scoreboard) -> Any:
    """The worst case of each target that is a ratio, with its spread."""
    judged = (target for target in Target if target.unit == "ratio" and target.goal)
    scores = [score for target in judged if (score := board.worst(target))]
    if not scores:
        return None
    figure = Figure(figsize=(8, 1.2 + 0.22 * len(scores)), layout="constrained")
    axes = figure.subplots()
    places = range(len(scores))
    colours = [MET if score.target.is_met(score.middle) else MISSED for score in scores]
    axes.axvline(1, color=GUIDE, linewidth=0.8)
    axes.hlines(places, [x.low for x in scores], [x.high for x in scores], colours)
    for colour, label, marker in ((MET, "met", "o"), (MISSED, "missed", "X")):
        chosen = [place for place in places if colours[place] == colour]
        middles = [scores[place].middle for place in chosen]
        axes.plot(middles, chosen, marker, color=colour, label=label)
    axes.plot([x.target.goal for x in scores], places, "|", color="black", ms=9, label="target")
    axes.set_yticks(places, [score.target.title for score in scores])
    axes.tick_params(left=False)
    axes.set(xscale="log", ylim=(len(scores) - 0.5, -0.5))
    axes.set_xlabel("the best peer's time over Standfast's, in the worst case")
    axes.legend(loc="upper right")
    ratio_scale(axes.xaxis)
    return figure


def main(figures: Path, folder: Path) -> None:
    board = Scoreboard.load(figures)
    matplotlib.rcParams.update(STYLE)
    for name, draw in (("allreduce", draw_allreduce), ("targets", draw_targets)):
        if figure := draw(board):
            file = folder / f"{name}.svg"
            folder.mkdir(parents=True, exist_ok=True)
            figure.supxlabel(board.machine, fontsize=7, color=GUIDE)
            figure.savefig(file, metadata={"Date": None, "Creator": None})
            print(f"Plot: {file}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
