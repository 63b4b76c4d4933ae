"""Precision, recall and F1 from counts, and their report."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.metrics.text_table import aligned_lines

AVERAGES = ("micro", "macro", "weighted")
COLUMNS = ("precision", "recall", "f1-score", "support")
UNTYPED = "(untyped)"

Report = dict[str, dict[str, float]]


class Ratios(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: float  # an int, unless sequences have weights

    def cells(self, digits: int) -> list[str]:
        support = str(self.support) if isinstance(self.support, int) else f"{self.support:.{digits}f}"
        return [*(f"{score:.{digits}f}" for score in self[:3]), support]


class Counts:
    """How often each class is in the gold, in the prediction, and in both.

    ``true``, ``pred`` and ``correct`` hold an index into ``names`` for each such occurrence, and
    ``weights`` says, for each of the three, how much its occurrences count.
    The classes are ``selected`` in that order, or else those that occur, sorted.
    """

    def __init__(
        self,
        names: Sequence[Any],
        true: Ints,
        pred: Ints,
        correct: Ints,
        selected: Iterable[Any] | None = None,
        weights: Sequence[Floats | None] = (None, None, None),
    ) -> None:
        columns = [
            np.bincount(ids, amounts, len(names)).tolist()
            for ids, amounts in zip((true, pred, correct), weights, strict=True)
        ]
        seen = {name: row for name, *row in zip(names, *columns, strict=True) if any(row)}
        self.counts = {name: seen.get(name, [0, 0, 0]) for name in choose(seen, selected)}

    @classmethod
    def none(cls) -> "Counts":
        nothing = np.empty(0, np.int64)
        return cls([], nothing, nothing, nothing)

    def add(self, other: "Counts") -> None:
        """Take in the counts of further sequences. The classes are then sorted."""
        for name, row in other.counts.items():
            self.counts[name] = [a + b for a, b in zip(self.counts.get(name, [0, 0, 0]), row, strict=True)]
        self.counts = dict(sorted(self.counts.items()))

    def by_class(self) -> dict[Any, Ratios]:
        return {name: scores_of(*row) for name, row in self.counts.items()}

    def average(self, kind: str) -> Ratios:
        if kind not in AVERAGES:
            raise ValueError(f"unknown average {kind!r}: choose from {', '.join(AVERAGES)}")
        true, pred, correct = (sum(row[column] for row in self.counts.values()) for column in range(3))
        if kind == "micro" or not true:
            return scores_of(true, pred, correct)
        rows = np.array(list(self.by_class().values()))
        means = np.average(rows[:, :3], axis=0, weights=rows[:, 3] if kind == "weighted" else None)
        precision, recall, f1 = means.tolist()
        return Ratios(precision, recall, f1, true)

    def averages(self) -> dict[str, Ratios]:
        return {f"{kind} avg": self.average(kind) for kind in AVERAGES}

    def to_dict(self) -> Report:
        rows = [*self.by_class().items(), *self.averages().items()]
        return {str(name): dict(zip(COLUMNS, scores, strict=True)) for name, scores in rows}

    def to_text(self, digits: int) -> str:
        classes, averages = (
            [[str(name) or UNTYPED, *scores.cells(digits)] for name, scores in rows.items()]
            for rows in (self.by_class(), self.averages())
        )
        head, *lines = aligned_lines([["", *COLUMNS], *classes, *averages], ">>>>>")
        blocks = [head], lines[: len(classes)], lines[len(classes) :]
        return "\n".join("".join(block) for block in blocks if block)


def choose(seen: Iterable[Any], selected: Iterable[Any] | None) -> list[Any]:
    """The classes to show: the user's choice, or else all, sorted."""
    if isinstance(selected, str):
        raise ValueError(f"labels must be a list of labels, not the string {selected!r}")
    return sorted(seen) if selected is None else list(dict.fromkeys(selected))


def scores_of(true: float, pred: float, correct: float) -> Ratios:
    if not correct:
        return Ratios(0.0, 0.0, 0.0, true)
    return Ratios(correct / pred, correct / true, 2 * correct / (true + pred), true)
