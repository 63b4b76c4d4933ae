"""Scores by entity: a predicted entity is right if the gold has one with the same start, end and type."""

from collections.abc import Iterable
from typing import Literal, overload

from numpy.typing import ArrayLike

from crfcore.metrics.alignment import Sequences
from crfcore.metrics.counts import Report
from crfcore.metrics.matching import match


def entity_precision_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of predicted entities that are right. The arguments are those of `entity_f1_score`."""
    return match(y_true, y_pred, scheme).counts(labels, sample_weight).average(average).precision


def entity_recall_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of gold entities that were found. The arguments are those of `entity_f1_score`."""
    return match(y_true, y_pred, scheme).counts(labels, sample_weight).average(average).recall


def entity_f1_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The harmonic mean of entity precision and recall; 0 if there are no entities.

    Parameters
    ----------
    y_true, y_pred : list of lists
        For each sequence, its tags or its spans: `Span`, `Entity` or ``(start, end, label)``.
    scheme : str, optional
        With a scheme, only well-formed entities count. Without, tags are read as conlleval reads them.
    average : {"micro", "macro", "weighted"}
        Pool all entities, or average over the types, equally or by their number of gold entities.
    labels : list of str, optional
        The entity types to score, such as ``["PER", "LOC"]``. By default all.
    sample_weight : list of float, optional
        For each sequence, how much its entities count.
    """
    return match(y_true, y_pred, scheme).counts(labels, sample_weight).average(average).f1


@overload
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = ...,
    labels: Iterable[str] | None = ...,
    digits: int = ...,
    output_dict: Literal[False] = ...,
    sample_weight: ArrayLike | None = ...,
) -> str: ...
@overload
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = ...,
    labels: Iterable[str] | None = ...,
    digits: int = ...,
    output_dict: Literal[True],
    sample_weight: ArrayLike | None = ...,
) -> Report: ...
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    labels: Iterable[str] | None = None,
    digits: int = 4,
    output_dict: bool = False,
    sample_weight: ArrayLike | None = None,
) -> str | Report:
    """Precision, recall, F1 and support of each entity type, with averages, as a table or a plain dict."""
    counts = match(y_true, y_pred, scheme).counts(labels, sample_weight)
    return counts.to_dict() if output_dict else counts.to_text(digits)
