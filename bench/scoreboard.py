"""A run's figures: gathered from its parts, saved as JSON, and shown in the closing table."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from launching import BenchError
from tables import table
from targets import Score, Target


@dataclass
class Scoreboard:
    machine: str = ""
    parts: list[str] = field(default_factory=list)
    """Those that the run was to have."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why each part that failed did so."""
    scores: list[Score] = field(default_factory=list)
    curves: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each way to run the allreduce, each size's ratio and every contender's median."""
    launches: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """All times of each comparison in which contenders take turns."""

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=1, default=lambda target: target.name))

    @staticmethod
    def load(file: Path) -> "Scoreboard":
        try:
            saved = json.loads(file.read_text())
            scores = [Score(**x | {"target": Target[x["target"]]}) for x in saved["scores"]]
            return Scoreboard(**saved | {"scores": scores})
        except OSError as error:
            raise BenchError(f"cannot read {file}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise BenchError(f"{file} does not hold the figures of a run") from None

    def cases(self, target: Target) -> list[Score]:
        return [score for score in self.scores if score.target is target]

    def worst(self, target: Target) -> Score | None:
        sign = -1 if target.is_cost else 1
        return min(self.cases(target), key=lambda score: sign * score.middle, default=None)

    def closing_table(self) -> str:
        """A row for each target that has a figure, and each other one of the run's parts."""
        rows = [["", "worst case", "against", "figure", "spread", "target", "cases met", "verdict"]]
        notes: list[str] = []
        for target in (x for x in Target if x.part in self.parts or self.cases(x)):
            cases, worst = self.cases(target), self.worst(target)
            if worst is None:
                why = "failed" if target.part in self.failures else "not measured"
                rows.append([target.title, "", "", "", "", target.show_goal(), "", why])
                continue
            doubts = {caveat for score in cases for caveat in score.caveats}
            if target.part in self.failures:
                doubts.add("its part failed, so cases may be missing")
            verdict = target.verdict(worst.middle, worst.low, worst.high)
            rows.append([*_cells(worst, cases), f"{verdict} {_marks(doubts, notes)}".strip()])
        lines = [f"  [{number}] {note}" for number, note in enumerate(notes, 1)]
        lines += [f"  The part `{part}` failed: {why}" for part, why in self.failures.items()]
        return "\n".join([table(rows, left=(0, 1, 2, 7)), *lines])


def _cells(worst: Score, cases: Sequence[Score]) -> list[str]:
    target = worst.target
    ends = f"{target.show(worst.low).removesuffix(' MiB')} to {target.show(worst.high)}"
    met = sum(target.is_met(score.middle) for score in cases)
    return [
        target.title,
        worst.case,
        worst.against,
        target.show(worst.middle),
        ends if worst.low < worst.high else "",
        target.show_goal(),
        "" if target.goal is None else f"{met} of {len(cases)}",
    ]


def _marks(doubts: Collection[str], notes: list[str]) -> str:
    """Adds the new ones to `notes`, and returns their numbers there."""
    notes += sorted(set(doubts) - set(notes))
    return "".join(f"[{number}]" for number, note in enumerate(notes, 1) if note in doubts)
