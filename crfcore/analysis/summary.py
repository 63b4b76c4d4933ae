"""The whole analysis at once: as plain values, and as the tables that a terminal or a page shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from crfcore.analysis.errors import confusion_in, counts_in
from crfcore.analysis.names import known_names, name_counts, recall_report
from crfcore.analysis.partial import MEASURES, partial_counts, partial_report
from crfcore.analysis.uncertainty import FEWEST_SEQUENCES, Outcomes, difference_of, interval_of, outcomes_of
from crfcore.metrics.alignment import Sequences, align
from crfcore.metrics.counts import UNTYPED, Report
from crfcore.metrics.matching import Matching, match, match_tokens

MOST_TYPES = 12  # in a matrix that can be read; of more, the commonest confusions are listed
Tokens = Iterable[Sequence[object]]


class Confusion(TypedDict):
    types: list[str | None]
    counts: list[list[int]]


class Summary(TypedDict):
    #: Of entity F1, or of token accuracy where labels are plain. Few sequences give none.
    interval: NotRequired[list[float]]
    errors: NotRequired[dict[str, int]]
    confusion: NotRequired[Confusion]
    partial_matches: NotRequired[Report]
    recall_of_names: NotRequired[Report]
    comparison: NotRequired[dict[str, float]]


class TitledRows(NamedTuple):
    title: str
    rows: list[list[str]]  # the first row and the first column are headings


class Tally:
    """The counts behind a summary. They add up, so data can be taken a part at a time."""

    def __init__(self, *, scheme: str | None, plain: bool, train: tuple[Tokens, Sequences] | None) -> None:
        self._scheme, self._plain = scheme, plain
        self._known = None if train is None else known_names(*train)
        self._has_other = False
        self._outcomes: Outcomes = Counter()
        self._errors: Counter[str] = Counter()
        self._confusion: Counter[tuple[str | None, str | None]] = Counter()
        self._types: set[str] = set()
        self._partial = np.zeros((len(MEASURES), 4), np.int64)
        self._names: Counter[tuple[bool, bool]] = Counter()

    def add(self, y_true: Sequence[object], y_pred: Sequences, X: Tokens, y_other: Sequences | None) -> None:
        """`X` is needed only with `train`. `y_other` has the predictions of a second model."""
        matching = self._match(y_true, y_pred)
        others = [] if y_other is None else [self._match(y_true, y_other)]
        self._has_other = bool(others)
        self._outcomes.update(outcomes_of(matching, *others))
        if self._known is not None:
            self._names.update(name_counts(X, matching, self._known))
        if not self._plain:
            self._errors.update(counts_in(matching))
            self._partial += partial_counts(matching)
            self._types.update(matching.type_names)
            counts, types = confusion_in(matching)
            for gold, predicted in np.argwhere(counts).tolist():
                self._confusion[types[gold], types[predicted]] += counts.item(gold, predicted)

    def _match(self, y_true: Sequences, y_pred: Sequences) -> Matching:
        return match_tokens(align(y_true, y_pred)) if self._plain else match(y_true, y_pred, self._scheme)

    def summary(self) -> Summary:
        summary: Summary = {}
        if self._outcomes.total() >= FEWEST_SEQUENCES:
            summary["interval"] = list(interval_of(self._outcomes)[1:])
        if not self._plain:
            types = [*sorted(self._types), None]
            counts = [[self._confusion[gold, predicted] for predicted in types] for gold in types]
            summary["errors"] = dict(self._errors)
            summary["confusion"] = {"types": types, "counts": counts}
            summary["partial_matches"] = partial_report(self._partial)
        if self._known is not None:
            summary["recall_of_names"] = recall_report(self._names)
        if self._has_other:
            other = interval_of(self._outcomes, model=1).f1
            summary["comparison"] = {"other": other, **difference_of(self._outcomes)._asdict()}
            if "interval" not in summary:
                del summary["comparison"]["low"], summary["comparison"]["high"]
        return summary


def summarise(
    y_true: Sequence[object],
    y_pred: Sequences,
    *,
    scheme: str | None,
    plain: bool,
    X: Tokens = (),
    train: tuple[Tokens, Sequences] | None = None,
    y_other: Sequences | None = None,
) -> Summary:
    """The `Tally` of data that is all at hand."""
    tally = Tally(scheme=scheme, plain=plain, train=train)
    tally.add(y_true, y_pred, X, y_other)
    return tally.summary()


def tables(summary: Summary) -> list[TitledRows]:
    found = []
    if "errors" in summary:
        counts = summary["errors"]
        rows = [[kind.replace("_", " "), f"{n:,}"] for kind, n in counts.items()]
        found.append(TitledRows("Errors", [["", "entities"], *rows]))
    if "confusion" in summary and len(summary["confusion"]["types"]) > 2:
        found.append(_confusion_table(summary["confusion"]))
    if "partial_matches" in summary:
        columns = ["precision", "recall", "f1-score"]
        rows = [
            [name, *(f"{row[c]:.4f}" for c in columns)] for name, row in summary["partial_matches"].items()
        ]
        found.append(TitledRows("Partial matches", [["", *columns], *rows]))
    if "recall_of_names" in summary:
        rows = [
            [name, f"{row['recall']:.4f}", str(row["support"])]
            for name, row in summary["recall_of_names"].items()
        ]
        found.append(TitledRows("Seen and unseen in training", [["", "recall", "support"], *rows]))
    return found


def conclusions(summary: Summary) -> list[str]:
    """The interval and the comparison, where there are any, in a line each."""
    score = "entity F1" if "errors" in summary else "token accuracy"
    lines = []
    if "interval" in summary:
        low, high = summary["interval"]
        lines.append(f"95% interval for {score}: {low:.4f} to {high:.4f}")
    if "comparison" in summary:
        test = summary["comparison"]
        interval = f" (95% interval {test['low']:+.4f} to {test['high']:+.4f})" if "low" in test else ""
        lines.append(
            f"the second model's {score} is {test['other']:.4f}; the first less the second is "
            f"{test['difference']:+.4f}{interval}, p = {test['p_value']:.4f}"
        )
    return lines


def _confusion_table(confusion: Confusion) -> TitledRows:
    names = ["(none)" if name is None else name or UNTYPED for name in confusion["types"]]
    counts = np.array(confusion["counts"])
    if len(names) <= MOST_TYPES + 1:
        rows = [[name, *map(str, row)] for name, row in zip(names, counts.tolist(), strict=True)]
        return TitledRows("Types: gold in rows, predicted in columns", [["", *names], *rows])
    np.fill_diagonal(counts, 0)
    commonest = (
        divmod(cell, len(names)) for cell in np.argsort(-counts, None, "stable")[:MOST_TYPES].tolist()
    )
    rows = [[names[g], names[p], str(counts[g, p])] for g, p in commonest if counts[g, p]]
    return TitledRows("The commonest confusions of types", [["gold", "predicted", "entities"], *rows])
