"""Scores by token and by whole sequence."""

from collections.abc import Iterable
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Floats, Ints
from crfcore.metrics.alignment import Aligned, Sequences, align, checked_weights, flatten_both, token_weights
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
    sample_weight: ArrayLike | None = ...,
) -> str: ...
@overload
def token_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = ...,
    digits: int = ...,
    output_dict: Literal[True],
    sample_weight: ArrayLike | None = ...,
) -> Report: ...
def token_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = None,
    digits: int = 4,
    output_dict: bool = False,
    sample_weight: ArrayLike | None = None,
) -> str | Report:
    """Precision, recall, F1 and support of each label, and their averages, as a table or a plain dict.

    ``labels`` picks and orders the rows. Over all labels, the micro average is the token accuracy.
    """
    counts = count_tokens(align(y_true, y_pred), labels, sample_weight)
    return counts.to_dict() if output_dict else counts.to_text(digits)


def token_confusion_matrix(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Ints | Floats, list[Any]]:
    """Token counts, with a row for each gold label and a column for each predicted one, and those labels."""
    aligned = align(y_true, y_pred)
    labels = choose(aligned.labels, labels)
    return count_confusions(aligned, labels, token_weights(aligned.offsets, sample_weight)), labels


def count_confusions(aligned: Aligned, labels: list[Any], weights: Floats | None = None) -> np.ndarray:
    number = {label: n for n, label in enumerate(labels)}
    size = len(labels) + 1  # the last row and column take the labels left out
    renumber = np.array([number.get(label, size - 1) for label in aligned.labels], np.intp)
    counts = np.bincount(renumber[aligned.true] * size + renumber[aligned.pred], weights, size * size)
    return counts.reshape(size, size)[:-1, :-1]


def count_tokens(
    aligned: Aligned, labels: Iterable[Any] | None = None, sample_weight: ArrayLike | None = None
) -> Counts:
    true, pred, offsets, names = aligned
    right = true == pred
    weights = token_weights(offsets, sample_weight)
    right_weights = None if weights is None else weights[right]
    return Counts(names, true, pred, true[right], labels, (weights, weights, right_weights))


def errors_per_sequence(aligned: Aligned) -> Ints:
    return np.diff(np.searchsorted(np.flatnonzero(aligned.true != aligned.pred), aligned.offsets))


def _share(right: np.ndarray, total: np.ndarray, sample_weight: ArrayLike | None) -> float:
    weights = np.ones(len(total)) if sample_weight is None else checked_weights(sample_weight, len(total))
    whole = (weights * total).sum()
    return float((weights * right).sum() / whole) if whole else 0.0
