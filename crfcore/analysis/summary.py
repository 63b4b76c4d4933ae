"""The whole analysis at once: as plain values, and as the tables that a terminal or a page shows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from crfcore.analysis.errors import error_counts, type_confusion_matrix
from crfcore.analysis.names import seen_unseen_recall
from crfcore.analysis.partial import partial_match_scores
from crfcore.analysis.uncertainty import f1_interval, paired_test
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.counts import UNTYPED, Report

MOST_TYPES = 12  # in a matrix that can be read; of more, the commonest confusions are listed
Tokens = Iterable[Sequence[object]]


class Confusion(TypedDict):
    types: list[str | None]
    counts: list[list[int]]


class Summary(TypedDict):
    interval: list[float]  # of entity F1, or of token accuracy where labels are plain
    errors: NotRequired[dict[str, int]]
    confusion: NotRequired[Confusion]
    partial_matches: NotRequired[Report]
    recall_of_names: NotRequired[Report]
    comparison: NotRequired[dict[str, float]]


class TitledRows(NamedTuple):
    title: str
    rows: list[list[str]]  # the first row and the first column are headings


def summarise(
    y_true: Sequence[object],
    y_pred: Sequence[object],
    *,
    scheme: str | None,
    plain: bool,
    X: Tokens = (),
    train: tuple[Tokens, Sequences] | None = None,
    y_other: Sequence[object] | None = None,
) -> Summary:
    """`X` is needed only with `train`. `y_other` has the predictions of a second model."""
    summary: Summary = {"interval": list(f1_interval(y_true, y_pred, scheme=scheme)[1:])}
    if not plain:
        counts, types = type_confusion_matrix(y_true, y_pred, scheme=scheme)
        summary["errors"] = error_counts(y_true, y_pred, scheme=scheme)
        summary["confusion"] = {"types": types, "counts": counts.tolist()}
        summary["partial_matches"] = partial_match_scores(y_true, y_pred, scheme=scheme)
    if train is not None:
        summary["recall_of_names"] = seen_unseen_recall(X, y_true, y_pred, *train, scheme=scheme)
    if y_other is not None:
        other = f1_interval(y_true, y_other, scheme=scheme).f1
        summary["comparison"] = {
            "other": other,
            **paired_test(y_true, y_pred, y_other, scheme=scheme)._asdict(),
        }
    return summary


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
    """The interval, and the comparison if there is one, in a line each."""
    score = "entity F1" if "errors" in summary else "token accuracy"
    low, high = summary["interval"]
    lines = [f"95% interval for {score}: {low:.4f} to {high:.4f}"]
    if "comparison" in summary:
        test = summary["comparison"]
        lines.append(
            f"the second model's {score} is {test['other']:.4f}; the first less the second is "
            f"{test['difference']:+.4f} (95% interval {test['low']:+.4f} to {test['high']:+.4f}), "
            f"p = {test['p_value']:.4f}"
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
