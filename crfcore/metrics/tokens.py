"""Scores by token and by whole sequence."""

from collections.abc import Iterable
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Ints
from crfcore.metrics.alignment import Aligned, Sequences, align, flatten_both
from crfcore.metrics.counts import Counts, Report, choose


def flat_accuracy_score(
    y_true: Sequences, y_pred: Sequences, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of tokens with the right label; 0 for no tokens. There is one weight for each sequence."""
    aligned = align(y_true, y_pred)
    lengths = np.diff(aligned.offsets)
    return _share(lengths - errors_per_sequence(aligned), lengths, sample_weight)


def sequence_accuracy_score(
    y_true: Sequences, y_pred: Sequences, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of sequences with every label right; 0 for none. One of another length is wrong."""
    (true, pred, offsets, labels), pred_offsets = flatten_both(y_true, y_pred)
    lengths, pred_lengths = np.diff(offsets), np.diff(pred_offsets)
    same = lengths == pred_lengths
    true, pred = true[np.repeat(same, lengths)], pred[np.repeat(same, pred_lengths)]
    errors = errors_per_sequence(Aligned(true, pred, np.append(0, np.cumsum(lengths * same)), labels))
    return _share(same & (errors == 0), np.ones_like(errors), sample_weight)


@overload
def token_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = ...,
    digits: int = ...,
    output_dict: Literal[False] = ...,
) -> str: ...
@overload
def token_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = ...,
    digits: int = ...,
    output_dict: Literal[True],
) -> Report: ...
def token_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = None,
    digits: int = 4,
    output_dict: bool = False,
) -> str | Report:
    """Precision, recall, F1 and support of each label, and their averages, as a table or a plain dict.

    ``labels`` picks and orders the rows. Over all labels, the micro average is the token accuracy.
    """
    counts = count_tokens(align(y_true, y_pred), labels)
    return counts.to_dict() if output_dict else counts.to_text(digits)


def token_confusion_matrix(
    y_true: Sequences, y_pred: Sequences, *, labels: Iterable[Any] | None = None
) -> tuple[Ints, list[Any]]:
    """Token counts, with a row for each gold label and a column for each predicted one, and those labels."""
    aligned = align(y_true, y_pred)
    labels = choose(aligned.labels, labels)
    return count_confusions(aligned, labels), labels


def count_confusions(aligned: Aligned, labels: list[Any]) -> Ints:
    number = {label: n for n, label in enumerate(labels)}
    size = len(labels) + 1  # the last row and column take the labels left out
    renumber = np.array([number.get(label, size - 1) for label in aligned.labels], np.intp)
    counts = np.bincount(renumber[aligned.true] * size + renumber[aligned.pred], minlength=size * size)
    return counts.reshape(size, size)[:-1, :-1]


def count_tokens(aligned: Aligned, labels: Iterable[Any] | None = None) -> Counts:
    true, pred, _, names = aligned
    return Counts(names, true, pred, true[true == pred], labels)


def errors_per_sequence(aligned: Aligned) -> Ints:
    return np.diff(np.searchsorted(np.flatnonzero(aligned.true != aligned.pred), aligned.offsets))


def _share(right: np.ndarray, total: np.ndarray, sample_weight: ArrayLike | None) -> float:
    weights = np.ones(len(total)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != total.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {len(total)} sequences")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    whole = (weights * total).sum()
    return float((weights * right).sum() / whole) if whole else 0.0
